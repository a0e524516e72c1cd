/* Allocates through code made at run time: with a frame pointer, with nothing, and with registered
 * unwind data, which libgcc sorts under its lock, with malloc, at the next throw. */
#include "common.h"

#include <cstdint>
#include <cstring>
#include <sys/mman.h>
#include <thread>

extern "C" void register_frame(void *entries) __asm__("__register_frame");
extern "C" void deregister_frame(void *entries) __asm__("__deregister_frame");

using callback = void (*)(size_t);
using trampoline = void (*)(size_t, callback);

struct __attribute__((packed, aligned(8))) unwind_data {
    /* Version 1, no augmentation, the base at rsp + 8 and the return address just below it. */
    uint8_t common[24] = {20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1};
    uint32_t length = 28;
    uint32_t to_common = 28;
    const void *start = nullptr;
    uint64_t size = 11;
    /* After 4 bytes of code, the base is further from rsp. */
    uint8_t instructions[8] = {0x44, 0x0e};
    uint32_t end = 0;
};

static void *new_page()
{
    return mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                0);
}

template <size_t size> static trampoline emit(void *page, const uint8_t (&code)[size])
{
    return reinterpret_cast<trampoline>(memcpy(page, code, size));
}

FRAME void allocate(size_t bytes)
{
    ALLOCATE(bytes);
}

FRAME void fail(size_t bytes)
{
    throw bytes;
}

FRAME void run_registered(void *page, uint8_t frame_size, bool throw_first)
{
    /* sub $size, %rsp; call *%rsi; add $size, %rsp; ret */
    const trampoline run =
        emit(page, {0x48, 0x83, 0xec, frame_size, 0xff, 0xd6, 0x48, 0x83, 0xc4, frame_size, 0xc3});
    unwind_data data;
    data.start = page;
    data.instructions[2] = frame_size + 8;
    register_frame(&data);
    try {
        run(4003, throw_first ? fail : allocate);
    } catch (size_t bytes) {
        run(bytes, allocate);
    }
    deregister_frame(&data);
}

FRAME void keep_replacing()
{
    void *page = new_page();
    for (int round = 0; round < 500; round++)
        run_registered(page, static_cast<uint8_t>(8 + 16 * (round % 5)), round % 2);
}

int main()
{
    /* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
    emit(new_page(), {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3})(4001, allocate);
    /* push %rbp; mov %rdi, %rbp; call *%rsi; pop %rbp; ret */
    emit(new_page(), {0x55, 0x48, 0x89, 0xfd, 0xff, 0xd6, 0x5d, 0xc3})(4002, allocate);
    std::thread other(keep_replacing);
    keep_replacing();
    other.join();
}
