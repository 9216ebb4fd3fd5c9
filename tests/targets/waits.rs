//! Waits of known kinds. It prints each function's time asleep, in nanoseconds.
use std::fs::{read_to_string, File};
use std::io::{Read, Write};
use std::os::unix::{fs::FileExt, net::UnixStream};
use std::sync::{Barrier, Condvar, Mutex, RwLock};
use std::thread::{scope, sleep, yield_now};
use std::time::{Duration, Instant};

const LENGTH: Duration = Duration::from_millis(300);
static CACHE: Mutex<u64> = Mutex::new(0);
static TABLE: RwLock<u64> = RwLock::new(0);

/// Yielding brings the kernel's count up to date.
fn awake() -> u128 {
    yield_now();
    let counts = read_to_string("/proc/thread-self/schedstat").unwrap();
    let times = counts.split(' ').take(2);
    times.map(|time| time.parse::<u128>().unwrap()).sum()
}

fn measure(name: &str, function: impl FnOnce()) {
    let (before, start) = (awake(), Instant::now());
    function();
    let spent = awake() - before;
    println!(
        "{name} {}",
        start.elapsed().as_nanos().saturating_sub(spent)
    );
}

#[inline(never)]
fn refresh_cache(held: &Barrier) {
    let (mut cache, table) = (CACHE.lock().unwrap(), TABLE.read().unwrap());
    held.wait();
    sleep(LENGTH);
    *cache += *table;
}

#[inline(never)]
fn look_up() {
    *CACHE.lock().unwrap() += 1;
}

#[inline(never)]
fn update_table() {
    *TABLE.write().unwrap() += 1;
}

#[inline(never)]
fn receive(mut socket: &UnixStream) {
    socket.read_exact(&mut [0]).unwrap();
}

#[inline(never)]
fn back_off() {
    for _ in 0..100 {
        sleep(LENGTH / 100);
    }
}

#[inline(never)]
fn commit() {
    let (file, start) = (File::create("journal").unwrap(), Instant::now());
    while start.elapsed() < LENGTH {
        file.write_at(&[1; 1 << 16], 0).unwrap();
        file.sync_all().unwrap();
    }
}

/// Two notifications make the condition's word look like that of a contended mutex.
#[inline(never)]
fn await_work() {
    let (mutex, condition) = (Mutex::new(()), Condvar::new());
    condition.notify_one();
    condition.notify_one();
    drop(condition.wait_timeout(mutex.lock().unwrap(), LENGTH));
}

fn main() {
    let (held, (mut near, far)) = (Barrier::new(2), UnixStream::pair().unwrap());
    scope(|threads| {
        threads.spawn(|| refresh_cache(&held));
        held.wait();
        threads.spawn(|| measure("look_up", look_up));
        threads.spawn(|| measure("update_table", update_table));
        threads.spawn(|| measure("receive", || receive(&far)));
        threads.spawn(|| measure("back_off", back_off));
        threads.spawn(|| measure("commit", commit));
        threads.spawn(|| measure("await_work", await_work));
        sleep(LENGTH);
        near.write_all(&[0]).unwrap();
    });
}
