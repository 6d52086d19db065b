// Counts live allocations, and fills memory with NaN whenever its content must not be relied on.
#include <malloc.h>
#include <string.h>

long live;

void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_aligned_alloc(size_t, size_t);
void __real_free(void *);

static void *spoiled(void *memory) { return memset(memory, 0xFF, malloc_usable_size(memory)); }

void *__wrap_malloc(size_t size) { return live++, spoiled(__real_malloc(size)); }
void *__wrap_calloc(size_t count, size_t size) { return live++, __real_calloc(count, size); }
void *__wrap_aligned_alloc(size_t align, size_t size) { return live++, spoiled(__real_aligned_alloc(align, size)); }

void __wrap_free(void *memory) {
  if (memory) live--, __real_free(spoiled(memory));
}
