/* Stands in for a QEMU with only VERSION of the plugin interface, in which callbacks take no ID and
   end with the plugin's own value. It "runs" two instructions at `pretend` five times. The second
   stores four bytes in `target`. Give it its own file as the program. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#ifndef VERSION
#define VERSION 7
#endif

typedef uint64_t word;
int target;
static void (*translated)(word block, word own), (*executed)(unsigned cpu, word own), (*ended)(unsigned, word);
static void (*accessed)(unsigned cpu, unsigned description, word address, word own);
static void (*entered)(unsigned, int64_t, word, word, word, word, word, word, word, word, word own);
static void (*returned)(unsigned cpu, int64_t number, int64_t result, word own);
static word of_block, of_store;

int pretend(int a, int b) { return a * b + 1; }

#pragma GCC diagnostic ignored "-Wunused-parameter"
void qemu_plugin_register_vcpu_tb_trans_cb(word id, void *on, word own) { translated = on; }
void qemu_plugin_register_vcpu_exit_cb(word id, void *on, word own) { ended = on; }
void qemu_plugin_register_vcpu_syscall_cb(word id, void *on, word own) { entered = on; }
void qemu_plugin_register_vcpu_syscall_ret_cb(word id, void *on, word own) { returned = on; }
void qemu_plugin_register_vcpu_tb_exec_cb(word of, void *on, int uses, word own) { executed = on, of_block = own; }
void qemu_plugin_register_vcpu_insn_exec_cb(word of, void *on, int uses, word own) {}
void qemu_plugin_register_vcpu_mem_cb(word of, void *on, int uses, int kinds, word own) { accessed = on, of_store = own; }
word qemu_plugin_tb_n_insns(word block) { return 2; }
word qemu_plugin_tb_get_insn(word block, word index) { return block + index; }
word qemu_plugin_insn_vaddr(word instruction) { return instruction; }
word qemu_plugin_insn_haddr(word instruction) { return instruction; }
unsigned qemu_plugin_mem_size_shift(unsigned description) { return description >> 5 & 7; }
bool qemu_plugin_mem_is_store(unsigned description) { return description >> 17 & 1; }

int main(int count, char **arguments) {
    char *option = strchr(arguments[2], ',');
    if (option) *option++ = 0;
    void *plugin = dlopen(arguments[2], RTLD_NOW);
    if (*(int *)dlsym(plugin, "qemu_plugin_version") != VERSION) return puts("wrong API version");
    struct {
        const char *cpu;
        int oldest, newest;
    } emulator = {"x86_64", VERSION, VERSION};
    if (((int (*)(word, void *, int, char **))dlsym(plugin, "qemu_plugin_install"))(1, &emulator, !!option, &option)) return 1;
    translated((word)pretend, 0);
    for (int i = 0; i < 5; i++) {
        executed(3, of_block);
        accessed(3, 2 << 5 | 3 << 16, (word)&target, of_store);
    }
    entered(3, SYS_execve, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    returned(3, SYS_execve, -2, 0);
    ended(3, 0);
}
