/* A program that has Python inside, and starts it anew for each argument. */
void Py_InitializeEx(int install_signal_handlers);
int PyRun_SimpleString(const char *source);
int Py_FinalizeEx(void);

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        Py_InitializeEx(0);
        PyRun_SimpleString(argv[i]);
        Py_FinalizeEx();
    }
    return 0;
}
