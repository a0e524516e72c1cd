/* Stands in for libFuzzer's main: runs a fuzzer once on each file. */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "no input files");
    for (int i = 1; i < argc; i++) {
        struct stat status;
        FILE *file = fopen(argv[i], "r");
        if (!file || fstat(fileno(file), &status) != 0)
            err(2, "%s", argv[i]);
        /* No spare byte, so that ASan sees a read past the end. */
        const size_t size = (size_t)status.st_size;
        uint8_t *data = malloc(size);
        if (!data || fread(data, 1, size, file) != size)
            err(2, "%s", argv[i]);
        fclose(file);
        fprintf(stderr, "%s\n", argv[i]);
        LLVMFuzzerTestOneInput(data, size);
        free(data);
    }
    return 0;
}
