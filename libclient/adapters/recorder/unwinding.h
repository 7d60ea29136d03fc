/*
 * Tells a wrapper that a C++ exception passes through it. The `cleanup` attribute would need
 * libgcc_s, which the client does not link.
 */
#pragma once

#include <unwind.h>

/* Defines a personality routine that calls `action()` as the frame is unwound, and catches nothing.
 */
#define DEFINE_UNWIND_HOOK(name, action)                                                         \
    __attribute__((used)) static _Unwind_Reason_Code name(int version, _Unwind_Action actions) { \
        (void)version;                                                                           \
        if (actions & _UA_CLEANUP_PHASE)                                                         \
            action();                                                                            \
        return _URC_CONTINUE_UNWIND;                                                             \
    }

/*
 * After the one call of a function that is not inlined, which it keeps from being a tail call.
 * 0x1b is DW_EH_PE_pcrel | DW_EH_PE_sdata4.
 */
#define USE_UNWIND_HOOK(name) __asm__ volatile(".cfi_personality 0x1b, " #name)
