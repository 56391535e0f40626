//! How an error holds its kind and its message, with and without an allocator.

use core::fmt;

use super::ErrorKind;

/// A message with `{}` where its numbers go, so that it needs no allocator.
#[derive(Clone)]
pub struct Template {
    pub text: &'static str,
    pub numbers: [usize; 6],
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut numbers = self.numbers.iter();
        let mut pieces = self.text.split("{}");
        f.write_str(pieces.next().unwrap_or_default())?;
        pieces.try_for_each(|piece| write!(f, "{}{piece}", numbers.next().unwrap_or(&0)))
    }
}

cfg_if::cfg_if! {
    if #[cfg(feature = "std")] {
        use core::num::NonZeroUsize;
        use core::ptr::NonNull;
        use std::boxed::Box;
        use std::string::{String, ToString};

        type Parts = (ErrorKind, String);

        /// A box, so that `Result<()>` travels in a register. It is held as a number, because in a
        /// `Result<Matrix>` on `Stack` the optimiser keeps the elements that overlap a pointer
        /// together, and vectorises the others out of step.
        pub struct Report(NonZeroUsize);

        impl Report {
            pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
                let parts: &mut Parts = Box::leak(Box::new((kind, message.to_string())));
                Self(NonNull::from(parts).expose_provenance())
            }

            pub fn parts(&self) -> &Parts {
                // SAFETY: the number is the exposed address of a box that this value owns.
                unsafe { NonNull::with_exposed_provenance(self.0).as_ref() }
            }
        }

        impl Clone for Report {
            fn clone(&self) -> Self {
                Self::new(self.parts().0, &self.parts().1)
            }
        }

        impl Drop for Report {
            #[inline]
            fn drop(&mut self) {
                let parts = NonNull::<Parts>::with_exposed_provenance(self.0);
                // SAFETY: as in `parts`, and this is the box's last use.
                drop(unsafe { Box::from_raw(parts.as_ptr()) });
            }
        }
    } else {
        #[derive(Clone)]
        pub struct Report((ErrorKind, Template));

        impl Report {
            pub fn new(kind: ErrorKind, message: Template) -> Self {
                Self((kind, message))
            }

            pub fn parts(&self) -> &(ErrorKind, Template) {
                &self.0
            }
        }
    }
}
