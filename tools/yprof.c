#include "cli/cli.h"

int main(int argc, char **argv)
{
    return yprof_main(argc, argv);
}
