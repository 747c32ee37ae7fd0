//! A pool's name.

use core::{fmt, ops::Deref};

use crate::shim::heap::Ref;

/// A pool's name, cheap to copy into an error.
#[derive(Clone)]
pub struct Name(Ref<str>);

impl From<&'static str> for Name {
    #[inline]
    fn from(name: &'static str) -> Self {
        Self(Ref::Static(name))
    }
}

#[cfg(feature = "alloc")]
impl From<alloc::string::String> for Name {
    fn from(name: alloc::string::String) -> Self {
        Self(Ref::Heap(alloc::sync::Arc::new(name)))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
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
