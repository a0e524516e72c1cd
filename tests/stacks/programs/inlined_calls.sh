#!/bin/sh
# inlined_calls.sh N: prints a program whose main has N inlined calls, from line 5 on. The call
# number I allocates 100000 + I bytes.
echo '#include <stdlib.h>
static void *volatile block;
static inline __attribute__((always_inline)) void allocate(int n) { free(block = malloc(n)); }
int main(void) {'
seq 100001 $((100000 + $1)) | sed 's/.*/allocate(&);/'
echo '}'
