//! Known counts through a #[global_allocator] that calls what the allocator's usual crate calls.
//! Build it with --cfg jemalloc, mimalloc or tcmalloc. Each line of input starts a round on a thread.
use std::alloc::{GlobalAlloc, Layout};
use std::io::BufRead;

struct Linked;

#[global_allocator]
static ALLOCATOR: Linked = Linked;

#[cfg(jemalloc)]
extern "C" {
    fn _rjem_malloc(size: usize) -> *mut u8;
    fn _rjem_calloc(count: usize, size: usize) -> *mut u8;
    fn _rjem_rallocx(block: *mut u8, size: usize, flags: i32) -> *mut u8;
    fn _rjem_sdallocx(block: *mut u8, size: usize, flags: i32);
}

#[cfg(jemalloc)]
unsafe impl GlobalAlloc for Linked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        _rjem_malloc(layout.size())
    }
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        _rjem_calloc(1, layout.size())
    }
    unsafe fn realloc(&self, block: *mut u8, _: Layout, size: usize) -> *mut u8 {
        _rjem_rallocx(block, size, 0)
    }
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        _rjem_sdallocx(block, layout.size(), 0)
    }
}

#[cfg(mimalloc)]
extern "C" {
    fn mi_malloc_aligned(size: usize, alignment: usize) -> *mut u8;
    fn mi_zalloc_aligned(size: usize, alignment: usize) -> *mut u8;
    fn mi_realloc_aligned(block: *mut u8, size: usize, alignment: usize) -> *mut u8;
    fn mi_free(block: *mut u8);
}

#[cfg(mimalloc)]
unsafe impl GlobalAlloc for Linked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        mi_malloc_aligned(layout.size(), layout.align())
    }
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        mi_zalloc_aligned(layout.size(), layout.align())
    }
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        mi_realloc_aligned(block, size, layout.align())
    }
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        mi_free(block)
    }
}

#[cfg(tcmalloc)]
extern "C" {
    fn tc_memalign(alignment: usize, size: usize) -> *mut u8;
    fn tc_free(block: *mut u8);
}

#[cfg(tcmalloc)]
unsafe impl GlobalAlloc for Linked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        tc_memalign(layout.align(), layout.size())
    }
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        tc_free(block)
    }
}

fn escape<T>(pointer: *const T) {
    unsafe { std::ptr::read_volatile(&pointer) };
}

/// Four blocks of 458 bytes in all, of which 8 stay.
#[inline(never)]
fn handle() {
    let mut grown: Vec<u8> = Vec::with_capacity(100);
    escape(grown.as_ptr());
    grown.reserve_exact(300);
    escape(grown.as_ptr());
    escape(vec![0u8; 50].as_ptr());
    escape(Box::into_raw(Box::new(5u64)));
}

fn main() {
    println!();
    for _ in std::io::stdin().lock().lines() {
        let round = || (0..1000).for_each(|_| handle());
        std::thread::spawn(round).join().unwrap();
        println!();
    }
}
