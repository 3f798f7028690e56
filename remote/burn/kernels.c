/* The texts of kernels/, as the build has preprocessed them. */
#define EMBED(name)                                                                                \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl ptx_" #name "\n"                                                               \
            "ptx_" #name ": .incbin \"" #name ".ptx\"\n"                                           \
            ".byte 0\n"                                                                            \
            ".popsection")

EMBED(pattern);
EMBED(fp64);
EMBED(fp32);
EMBED(fp16);
EMBED(bf16);
EMBED(hopper);
