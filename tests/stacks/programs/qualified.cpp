#include "common.h"

#include <string>

namespace shop
{
template <typename Item> struct basket {
    __attribute__((always_inline)) void add(size_t bytes)
    {
        ALLOCATE(bytes);
    }
    FRAME std::string label(size_t bytes)
    {
        add(bytes);
        return {};
    }
};

namespace
{
struct clerk {
    __attribute__((always_inline)) static void serve()
    {
        basket<int>().label(4001);
    }
};
} // namespace

FRAME void open_doors(const char *sign)
{
    KEEP(sign);
    clerk::serve();
    [](size_t bytes) __attribute__((always_inline))
    {
        ALLOCATE(bytes);
    }
    (4002);
}
} // namespace shop

int main()
{
    shop::open_doors("open");
}
