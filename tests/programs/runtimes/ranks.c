/* Rank 1 crashes, after the MPI library has had its way with the signals. */
#include "../scenario.h"

/* Declared here, so that the linters need no MPI. */
int MPI_Init(int *argc, char ***argv);
int MPI_Finalize(void);

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    log_records();
    const char *rank = getenv("PMI_RANK");
    if (argc > 1 && *argv[1] && rank && strcmp(rank, "1") == 0)
        write_nowhere();
    return MPI_Finalize();
}
