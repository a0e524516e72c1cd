/* A dynamic 32-bit program that needs no 32-bit library to build. */
void _start(void)
{
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
