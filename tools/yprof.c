#include "cli/cli.h"

int main(int count, char **words)
{
    return yprof_main(count, words);
}
