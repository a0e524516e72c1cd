// Allocates only through parts of the standard library that are no containers.
#include <algorithm>
#include <fstream>
#include <thread>

static int numbers[1000];

__attribute__((noinline)) static void sort_numbers()
{
    std::stable_sort(std::begin(numbers), std::end(numbers));
    numbers[0] = 1;
}

__attribute__((noinline)) static void open_file()
{
    numbers[1] = std::ifstream("/dev/null").good();
}

int main()
{
    std::thread([] {
        sort_numbers();
        open_file();
    }).join();
}
