//! The names of workers' tasks: `pool-1`, `pool-2` and so on.

const LONGEST: usize = 32;

/// A C string.
pub(crate) struct TaskName([u8; LONGEST]);

impl TaskName {
    /// Shortens `pool`, not the number, to fit the kernel's `room`, which counts the closing zero.
    pub(crate) fn new(pool: &str, number: usize, room: usize) -> Self {
        let digits = || core::iter::successors(Some(number), |n| (*n > 9).then_some(n / 10));
        let suffix = 1 + digits().count();
        let kept = pool.len().min(room.min(LONGEST).saturating_sub(suffix + 1));

        let mut name = [0; LONGEST];
        let text = pool.bytes().take(kept).chain([b'-']);
        name.iter_mut().zip(text).for_each(|(place, byte)| *place = byte);
        let last_places = name.iter_mut().take(kept + suffix).rev();
        last_places.zip(digits()).for_each(|(place, n)| *place = b'0' + (n % 10) as u8);
        Self(name)
    }

    pub(crate) fn as_ptr(&self) -> *const core::ffi::c_char {
        self.0.as_ptr().cast()
    }
}

#[cfg(test)]
mod tests {
    use core::ffi::CStr;

    use super::TaskName;

    #[test]
    fn a_long_name_gives_way_to_the_number() {
        let long = "abcdefghijklmnopqrstuvwxyz0123456789";
        for (pool, number, room, expected) in [
            ("hub", 1, 16, c"hub-1"),
            ("hub", 120, 16, c"hub-120"),
            ("sensors", 12, 8, c"sens-12"),
            ("sensors", 7, 1, c"-7"),
            (long, 3, 64, c"abcdefghijklmnopqrstuvwxyz012-3"),
        ] {
            let name = TaskName::new(pool, number, room);
            assert_eq!(CStr::from_bytes_until_nul(&name.0), Ok(expected));
        }
    }
}
