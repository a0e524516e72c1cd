/* launcher popen|ignore COMMAND: runs it to its end with popen, having ignored SIGCHLD or not. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    if (strcmp(arguments[1], "ignore") == 0)
        signal(SIGCHLD, SIG_IGN);
    FILE *output = popen(arguments[2], "r");
    if (!output)
        return 1;
    pclose(output);
    return 0;
}
