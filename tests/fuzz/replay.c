/* Runs a fuzz target once on each file named. */
#include "sqlsm/base/util.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MAX_INPUT = 1 << 20 };

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");

        if (!file) {
            perror(argv[i]);
            return 1;
        }
        uint8_t *data = xcalloc(MAX_INPUT, 1);
        size_t size = fread(data, 1, MAX_INPUT, file);

        fclose(file);
        /* Cut to size, so that ASan sees a read past the end. */
        data = xrealloc(data, size);
        LLVMFuzzerTestOneInput(data, size);
        free(data);
    }
    return 0;
}
