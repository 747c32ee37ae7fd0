//! A pool's name.

use core::{fmt, ops::Deref};

/// A pool's name, cheap to copy into an error.
#[derive(Clone)]
pub struct Name(Text);

#[derive(Clone)]
enum Text {
    Static(&'static str),
    #[cfg(feature = "alloc")]
    Heap(alloc::sync::Arc<str>),
}

impl From<&'static str> for Name {
    #[inline]
    fn from(name: &'static str) -> Self {
        Self(Text::Static(name))
    }
}

#[cfg(feature = "alloc")]
impl From<alloc::string::String> for Name {
    fn from(name: alloc::string::String) -> Self {
        Self(Text::Heap(name.into()))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        match &self.0 {
            Text::Static(name) => name,
            #[cfg(feature = "alloc")]
            Text::Heap(name) => name,
        }
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}
