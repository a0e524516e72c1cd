#include "cli/cli.h"

int main(int argc, char **argv)
{
    return yprof_host_main(argc, argv);
}
