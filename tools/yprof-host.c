#include "cli/cli.h"

int main(int count, char **words)
{
    return yprof_host_main(count, words);
}
