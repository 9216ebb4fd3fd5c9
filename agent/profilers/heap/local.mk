libprofagent_so_SOURCES += \
	agent/profilers/heap/account.c agent/profilers/heap/account.h \
	agent/profilers/heap/allocator.c agent/profilers/heap/allocator.h \
	agent/profilers/heap/allocator_hooks.c agent/profilers/heap/allocator_hooks.h \
	agent/profilers/heap/backend.c \
	agent/profilers/heap/blocks.c agent/profilers/heap/blocks.h \
	agent/profilers/heap/compiled_in.c agent/profilers/heap/compiled_in.h \
	agent/profilers/heap/direct_calls.c agent/profilers/heap/direct_calls.h \
	agent/profilers/heap/dump.c agent/profilers/heap/dump.h \
	agent/profilers/heap/early_blocks.c agent/profilers/heap/early_blocks.h \
	agent/profilers/heap/exact.c agent/profilers/heap/exact.h \
	agent/profilers/heap/foreign_frees.c agent/profilers/heap/foreign_frees.h \
	agent/profilers/heap/glibc_heap.h \
	agent/profilers/heap/heap.h \
	agent/profilers/heap/hooks.c agent/profilers/heap/hooks.h \
	agent/profilers/heap/intervals.c agent/profilers/heap/intervals.h \
	agent/profilers/heap/leak_holders.c agent/profilers/heap/leak_holders.h \
	agent/profilers/heap/leak_marks.c agent/profilers/heap/leak_marks.h \
	agent/profilers/heap/leak_pages.c agent/profilers/heap/leak_pages.h \
	agent/profilers/heap/leak_roots.c agent/profilers/heap/leak_roots.h \
	agent/profilers/heap/leak_search.c agent/profilers/heap/leak_search.h \
	agent/profilers/heap/mappings.c agent/profilers/heap/mappings.h \
	agent/profilers/heap/peak.c agent/profilers/heap/peak.h \
	agent/profilers/heap/pool.c agent/profilers/heap/pool.h \
	agent/profilers/heap/pool_patches.c agent/profilers/heap/pool_patches.h \
	agent/profilers/heap/real_call.h \
	agent/profilers/heap/reclaim.c agent/profilers/heap/reclaim.h \
	agent/profilers/heap/redirects.c agent/profilers/heap/redirects.h \
	agent/profilers/heap/sampled.c agent/profilers/heap/sampled.h \
	agent/profilers/heap/sampling_math.c agent/profilers/heap/sampling_math.h \
	agent/profilers/heap/shadow.c agent/profilers/heap/shadow.h \
	agent/profilers/heap/site_map.c agent/profilers/heap/site_map.h \
	agent/profilers/heap/sites.c agent/profilers/heap/sites.h \
	agent/profilers/heap/snapshot.c agent/profilers/heap/snapshot.h \
	agent/profilers/heap/stack_assembly.h $(HEAP_ARCH_SOURCES) \
	agent/profilers/heap/stack_cache.c agent/profilers/heap/stack_cache.h \
	agent/profilers/heap/stack_code.c agent/profilers/heap/stack_code.h \
	agent/profilers/heap/thread_stacks.c agent/profilers/heap/thread_stacks.h \
	agent/profilers/heap/thread_state.c agent/profilers/heap/thread_state.h \
	agent/profilers/heap/totals.c \
	agent/profilers/heap/tracker.c agent/profilers/heap/tracker.h \
	agent/profilers/heap/verify.c agent/profilers/heap/verify.h

HEAP_ARCH_SOURCES =
if X86_64
HEAP_ARCH_SOURCES += agent/profilers/heap/stack_assembly_x86_64.c
endif
if AARCH64
HEAP_ARCH_SOURCES += agent/profilers/heap/stack_assembly_aarch64.c
endif
