/* Prints how many pages of buffers io_uring lets it register, which the kernel charges to the user. */
#define _GNU_SOURCE
#include <linux/io_uring.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096, MOST_PAGES = 4096 };

int main(void) {
    struct io_uring_params parameters = {0};
    long ring = syscall(SYS_io_uring_setup, 1, &parameters);
    size_t fits = 0, too_many = MOST_PAGES;
    void *memory = mmap(0, too_many * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, too_many * PAGE, MADV_NOHUGEPAGE);
    while (ring >= 0 && fits + 1 < too_many) {
        size_t pages = (fits + too_many) / 2;
        struct iovec buffer = {memory, pages * PAGE};
        if (syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) == 0) {
            fits = pages;
            syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, 0, 0);
        } else {
            too_many = pages;
        }
    }
    printf("%zu\n", fits);
    return 0;
}
