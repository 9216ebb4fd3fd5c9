//! Threads and a child process; then a panic or a stack overflow, if the argument says so.
use std::{env, process::Command, ptr, thread};

#[inline(never)]
fn churn(mut sum: u32) -> u32 {
    for block in 0..1000 {
        let bytes = vec![block as u8; 8192];
        for byte in bytes.iter().cycle().take(32768) {
            sum = sum.wrapping_mul(31) ^ u32::from(unsafe { ptr::read_volatile(byte) });
        }
    }
    sum
}

#[allow(unconditional_recursion)]
fn descend(depth: &u32) -> u32 {
    descend(&(depth + 1)) ^ unsafe { ptr::read_volatile(depth) }
}

fn main() {
    let threads = [1, 2, 3, 4].map(|seed| thread::spawn(move || churn(seed)));
    println!("{:?}", threads.map(|thread| thread.join().unwrap()));
    println!("{:?}", Command::new("true").status().unwrap());
    match env::args().nth(1).as_deref() {
        Some("panic") => panic!("as asked"),
        Some("overflow") => println!("{}", thread::spawn(|| descend(&0)).join().unwrap()),
        _ => {}
    }
}
