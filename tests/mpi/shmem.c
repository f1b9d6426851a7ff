/* OpenSHMEM: each PE puts its number to the next, and prints "pe P got N". */
#include <shmem.h>
#include <stdio.h>

int main(void)
{
    shmem_init();
    int self = shmem_my_pe(), *slot = shmem_malloc(sizeof *slot);
    shmem_int_p(slot, self, (self + 1) % shmem_n_pes());
    shmem_barrier_all();
    printf("pe %d got %d\n", self, *slot);
    shmem_free(slot);
    shmem_finalize();
    return 0;
}
