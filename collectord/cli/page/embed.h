/* Makes files of this folder a string of the program's. */
#pragma once

#define FILE_OF_PAGE(name) ".incbin \"collectord/cli/page/" name "\"\n"
#define EMBED(symbol, files)                                                                      \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol ":\n" files \
            ".byte 0\n.popsection");                                                              \
    extern const char symbol[] /* NOLINT(bugprone-macro-parentheses): a name */
