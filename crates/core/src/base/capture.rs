//! What a process printed: all of it, or the head and tail of a flood.

use std::collections::VecDeque;

pub(crate) struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// The most that the head, and the tail, may hold.
    limit: usize,
    omitted: u64,
}

impl Capture {
    /// For one test.
    pub(crate) fn new() -> Self {
        Self::with_limit(16 * 1024)
    }

    /// For a build.
    pub(crate) fn roomy() -> Self {
        Self::with_limit(1024 * 1024)
    }

    fn with_limit(limit: usize) -> Self {
        Self { head: vec![], tail: VecDeque::new(), limit, omitted: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (for_head, for_tail) = bytes.split_at(bytes.len().min(self.limit - self.head.len()));
        self.head.extend(for_head);
        self.tail.extend(for_tail);
        let excess = self.tail.len().saturating_sub(self.limit);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    pub(crate) fn text(&self) -> String {
        let gap = if self.omitted > 0 {
            format!("\n[... {} bytes omitted ...]\n", self.omitted)
        } else {
            String::new()
        };
        let (older, newer) = self.tail.as_slices();
        String::from_utf8_lossy(&[&self.head, gap.as_bytes(), older, newer].concat()).into_owned()
    }
}

impl Default for Capture {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(pieces: &[&str]) -> String {
        let mut capture = Capture::with_limit(3);
        pieces.iter().for_each(|piece| capture.push(piece.as_bytes()));
        capture.text()
    }

    #[test]
    fn a_flood_keeps_its_head_and_tail() {
        assert_eq!(captured(&["abé", "cd"]), "abécd");
        assert_eq!(captured(&["ab", "cdefg", "hij"]), "abc\n[... 4 bytes omitted ...]\nhij");
    }
}
