// Makes libc, libstdc++ and the loader keep all that they can. With an argument it also leaks,
// through those same libraries.
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <iostream>
#include <pthread.h>
#include <pwd.h>
#include <stdexcept>
#include <string>
#include <thread>

#define KEEP(block) __asm__ volatile("" : : "r"(block) : "memory")

extern "C" __attribute__((noinline)) void leak_copy()
{
    KEEP(strdup("twenty bytes with 0"));
} // NOLINT(clang-analyzer-unix.Malloc)

extern "C" __attribute__((noinline)) void leak_file()
{
    KEEP(fopen("/dev/null", "r"));
}

extern "C" __attribute__((noinline)) void leak_string()
{
    KEEP(new std::string(1000, 'x'));
}

int main(int count, char **)
{
    std::ios_base::sync_with_stdio(false);
    setlocale(LC_ALL, "C.UTF-8");
    setenv("KEPT", "for life", 1);
    const time_t now = time(nullptr);
    KEEP(localtime(&now));
    KEEP(getpwuid(0));
    KEEP(dlopen("libz.so.1", RTLD_NOW));
    try {
        throw std::runtime_error("caught");
    } catch (const std::exception &problem) {
        std::cout << problem.what() << '\n';
    }
    std::thread([] {
        pthread_setname_np(pthread_self(), "helper");
        printf("%s\n", std::string(100, '.').c_str());
    }).join();
    if (count > 1) {
        leak_copy();
        leak_file();
        leak_string();
    }
}
