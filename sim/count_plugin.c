/* A QEMU plugin that records what each hart runs inside the model. Its arguments `enter=ADDRESS` and `leave=ADDRESS`
 * name the first and the last instructions of the entry points. Harts share nothing that changes, so they need no lock.
 *
 * It also stands in for minstret under qemu-user: just before a thread reads from descriptor 3 with pread, it writes
 * that thread's count there. Debian ships no header for plugins, so this declares what it uses. */
#include "count_plugin.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/os/overwrite.h"

struct qemu_plugin_tb;
struct qemu_plugin_insn;
typedef uint64_t plugin_id;
typedef void translated_callback(plugin_id, struct qemu_plugin_tb*);
typedef void executed_callback(unsigned, void*);
typedef void syscall_callback(plugin_id, unsigned, int64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                              uint64_t, uint64_t);

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb* block);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb* block);
struct qemu_plugin_insn* qemu_plugin_tb_get_insn(const struct qemu_plugin_tb* block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn* instruction);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn* instruction);
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id id, translated_callback* callback);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb* block, executed_callback* callback, int flags,
                                          void* data);
void qemu_plugin_register_vcpu_syscall_cb(plugin_id id, syscall_callback* callback);
__attribute__((weak)) int qemu_plugin_num_vcpus(void);

int qemu_plugin_version = 1;

/* The QEMU that brought qemu_plugin_num_vcpus also stopped loading version 1, though nothing used here changed. */
__attribute__((constructor)) static void choose_version(void) {
  if (qemu_plugin_num_vcpus) qemu_plugin_version = 2;
}

enum { GUEST_PREAD = 67, COUNTER = 3, MOST_HARTS = 512, MOST_MARKS = 64, FIRST_CAPACITY = 256 };

struct block {
  uint64_t address;
  uint32_t bytes;
  uint32_t instructions;
  uint32_t number;
  bool enters;
  bool leaves;
};

struct hart {
  _Alignas(64) uint64_t instructions; /* a cache line for each */
  /* How many entry points it is inside. */
  unsigned depth;
  uint32_t previous;
  /* A hash table with open addressing, at most half full. */
  struct counted_edge* edges;
  size_t capacity;
  size_t used;
};

struct marks {
  uint64_t addresses[MOST_MARKS];
  size_t count;
};

/* QEMU passes no context to its callbacks. */
static struct hart harts[MOST_HARTS];
static struct marks entrances;
static struct marks exits;
static atomic_uint blocks_made;

static void insist(bool condition, const char* problem) {
  if (condition) return;
  (void)fprintf(stderr, "the plugin that counts instructions %s\n", problem);
  _exit(1);
}

static void* allocate(size_t count, size_t size) {
  void* memory = calloc(count, size);
  insist(memory != NULL, "is out of memory");
  return memory;
}

static struct counted_edge* slot_of(const struct hart* hart, uint32_t from, uint32_t to) {
  for (size_t index = (from * 0x9e3779b1U + to * 0x85ebca6bU) >> 8;; ++index) {
    struct counted_edge* slot = &hart->edges[index & (hart->capacity - 1)];
    if (slot->to == 0 || (slot->to == to && slot->from == from)) return slot;
  }
}

static void grow(struct hart* hart) {
  const struct hart old = *hart;
  hart->capacity = old.capacity == 0 ? FIRST_CAPACITY : 2 * old.capacity;
  hart->edges = allocate(hart->capacity, sizeof *hart->edges);
  for (size_t index = 0; index < old.capacity; ++index) {
    if (old.edges[index].to != 0) *slot_of(hart, old.edges[index].from, old.edges[index].to) = old.edges[index];
  }
  free(old.edges);
}

static void record(struct hart* hart, const struct block* block) {
  if (2 * hart->used >= hart->capacity) grow(hart);
  struct counted_edge* edge = slot_of(hart, hart->previous, block->number);
  if (edge->to == 0) {
    *edge = (struct counted_edge){hart->previous, block->number, 0, block->address, block->bytes, block->instructions};
    ++hart->used;
  }
  ++edge->count;
  hart->previous = block->number;
}

/* The guest has not yet returned, so the file is whole before the firmware can answer the host. */
static void hand_over(struct hart* hart, unsigned number) {
  char name[32];
  (void)snprintf(name, sizeof name, COUNT_FILE_PREFIX "%u", number);
  FILE* file = fopen(name, "wb");
  bool written = file != NULL;
  for (size_t index = 0; written && index < hart->capacity; ++index) {
    if (hart->edges[index].to != 0) written = fwrite(&hart->edges[index], sizeof *hart->edges, 1, file) == 1;
  }
  insist(written && fclose(file) == 0, "cannot write to the temporary folder; is the disk full?");
  free(hart->edges);
  *hart = (struct hart){.instructions = hart->instructions};
}

static void executed(unsigned number, void* data) {
  const struct block* block = data;
  insist(number < MOST_HARTS, "has no room for so many harts");
  struct hart* hart = &harts[number];
  hart->instructions += block->instructions;
  hart->depth += block->enters;
  if (hart->depth == 0) return;
  record(hart, block);
  if (block->leaves && --hart->depth == 0) hand_over(hart, number);
}

static bool is_marked(const struct marks* marks, uint64_t address) {
  for (size_t index = 0; index < marks->count; ++index) {
    if (marks->addresses[index] == address) return true;
  }
  return false;
}

static void translated(plugin_id id, struct qemu_plugin_tb* code) {
  const size_t instructions = qemu_plugin_tb_n_insns(code);
  const struct qemu_plugin_insn* last = qemu_plugin_tb_get_insn(code, instructions - 1);
  /* A 32-bit guest's addresses may come sign-extended, and no image lies above 4 GiB. */
  const uint32_t first_address = qemu_plugin_tb_vaddr(code);
  const uint32_t last_address = qemu_plugin_insn_vaddr(last);
  struct block* block = allocate(1, sizeof *block); /* lives as long as QEMU */
  *block = (struct block){.address = first_address,
                          .bytes = last_address + qemu_plugin_insn_size(last) - first_address,
                          .instructions = instructions,
                          .number = ++blocks_made,
                          .enters = is_marked(&entrances, first_address),
                          .leaves = is_marked(&exits, last_address)};
  qemu_plugin_register_vcpu_tb_exec_cb(code, executed, 0, block);
}

static void calling(plugin_id id, unsigned hart, int64_t number, uint64_t descriptor, uint64_t a2, uint64_t a3,
                    uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7, uint64_t a8) {
  if (number != GUEST_PREAD || descriptor != COUNTER) return;
  insist(overwrite_start(COUNTER, &harts[hart].instructions, sizeof(uint64_t)), "cannot pass on its count");
}

int qemu_plugin_install(plugin_id id, const void* info, int argc, char** argv) {
  for (int index = 0; index < argc; ++index) {
    struct marks* marks = strncmp(argv[index], "enter=", strlen("enter=")) == 0 ? &entrances : &exits;
    const char* equals = strchr(argv[index], '=');
    if (equals == NULL || marks->count == MOST_MARKS) return 1;
    marks->addresses[marks->count++] = strtoull(equals + 1, NULL, 0);
  }
  qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
  qemu_plugin_register_vcpu_syscall_cb(id, calling);
  return 0;
}
