#include "collectord/symbols/call_sites.h"

#include "shm/base/machine.h"

#define CALL_SIZE_MAX 7
#define DIRECT_CALL 0xe8
#define DIRECT_CALL_SIZE 5
#define INDIRECT_CALL 0xff

/* Points at that address in its module's file. NULL unless code lies before it. */
static const uint8_t *code_at(Dwfl *dwfl, uint64_t address) {
    Dwfl_Module *module = MACHINE == EM_X86_64 ? dwfl_addrmodule(dwfl, address) : NULL;
    Dwarf_Addr bias = 0;
    Elf *elf = module ? dwfl_module_getelf(module, &bias) : NULL;
    size_t size = 0;
    const char *file = elf ? elf_rawfile(elf, &size) : NULL;
    GElf_Phdr part;
    for (int i = 0; file && gelf_getphdr(elf, i, &part); i++) {
        uint64_t inside = address - bias - part.p_vaddr;
        if (part.p_type == PT_LOAD && (part.p_flags & PF_X) && inside >= CALL_SIZE_MAX &&
            inside < part.p_filesz && part.p_offset < size && inside < size - part.p_offset)
            return (const uint8_t *)file + part.p_offset + inside;
    }
    return NULL;
}

/* The opcode, a ModR/M byte whose middle field is 2, and what that byte calls for. */
static bool is_indirect_call(const uint8_t *code, int size) {
    int mode = code[1] >> 6;
    int operand = code[1] & 7;
    return code[0] == INDIRECT_CALL && (code[1] >> 3 & 7) == 2 &&
           size == 2 + (mode != 3 && operand == 4) + (mode == 1) + 4 * (mode == 2) &&
           !(mode == 0 && operand == 5);
}

bool follows_indirect_call(Dwfl *dwfl, uint64_t address) {
    const uint8_t *end = code_at(dwfl, address);
    for (int size = 2; end && size <= CALL_SIZE_MAX; size++)
        if (is_indirect_call(end - size, size))
            return true;
    return false;
}

bool follows_call(Dwfl *dwfl, uint64_t address) {
    const uint8_t *end = code_at(dwfl, address);
    return end && (end[-DIRECT_CALL_SIZE] == DIRECT_CALL || follows_indirect_call(dwfl, address));
}
