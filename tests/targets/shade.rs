//! Scores pixels. Built with `--cfg temporary`, the hot function collects into a `Vec` on the way.

#[cfg(not(temporary))]
fn score(pixel: u32) -> u32 {
    (0..8)
        .map(|tap| pixel >> tap)
        .filter(|v| *v != 7)
        .fold(0, u32::wrapping_add)
}

#[cfg(temporary)]
fn score(pixel: u32) -> u32 {
    let taps: Vec<u32> = (0..8).map(|tap| pixel >> tap).filter(|v| *v != 7).collect();
    taps.into_iter().fold(0, u32::wrapping_add)
}

fn main() {
    let pixels: Vec<u32> = (0..100_000u32)
        .map(|i| i.wrapping_mul(2_654_435_761) | 1 << 31)
        .collect();
    let sum = pixels
        .iter()
        .fold(0u32, |sum, pixel| sum.wrapping_add(score(*pixel)));
    println!("{sum}");
}
