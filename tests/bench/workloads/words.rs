//! Allocation-heavy Rust: strings, boxes and maps.
use std::collections::{BTreeMap, HashMap};

fn word(state: &mut u32) -> String {
    *state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
    format!("word{}", *state >> 18)
}

fn main() {
    let mut state = 1;
    let mut total = 0;
    for _ in 0..10 {
        let lines: Vec<String> = (0..15_000)
            .map(|_| {
                let words: Vec<String> = (0..8).map(|_| word(&mut state)).collect();
                words.join(" ")
            })
            .collect();
        let mut index: HashMap<String, Vec<usize>> = HashMap::new();
        for (number, line) in lines.iter().enumerate() {
            for word in line.split(' ') {
                index.entry(word.to_uppercase()).or_default().push(number);
            }
        }
        let sorted: BTreeMap<String, Box<[usize]>> = index
            .into_iter()
            .map(|(word, lines)| (word, lines.into_boxed_slice()))
            .collect();
        total += sorted.len();
    }
    println!("{total}");
}
