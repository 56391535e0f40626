//! The types and functions that one kernel needs, each defined once and before its use.

use std::format;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::string::String;
use std::vec::Vec;

use super::names::{name, range};
use super::source::Source;
use super::steps;
use crate::device::gpu::buffer::check_kind;
use crate::device::quantized;
use crate::element::op::{Described, Spec};
use crate::element::range::SHIFT;
use crate::element::{Class, Kind, Quantization, ops};

impl Source<'_> {
    /// Defines an element type, with its constants, and returns its name.
    pub fn element(&mut self, kind: Kind) -> &'static str {
        let t = name(kind);
        if let Err(error) = check_kind(self.driver, kind) {
            self.verdict = Err(error);
        }
        self.once(t, |source| match kind {
            Kind::Bool => "typedef u8 b8;".into(),
            Kind::F16 | Kind::Bf16 => {
                source.element(Kind::F32);
                if kind == Kind::F16 {
                    include_str!("../kernels/f16.c")
                } else {
                    include_str!("../kernels/bf16.c")
                }
                .into()
            }
            Kind::F32 => float_constants(t, "u32", 127, 23),
            Kind::F64 => {
                format!("{}{}", source.facts().dialect.fp64, float_constants(t, "u64", 1023, 52))
            }
            Kind::C32 | Kind::C64 => {
                let r = source.element(kind.part());
                format!(
                    "typedef struct {{ {r} re, im; }} {t};\n\
                     FN {t} make_{t}({r} re, {r} im) {{ {t} z; z.re = re; z.im = im; return z; }}"
                )
            }
            _ => {
                let (min, max) = range(kind);
                let min = if min < 0 { format!("(-MAX_{t} - 1)") } else { "0".into() };
                format!("#define MAX_{t} (({t}){max:#x})\n#define MIN_{t} (({t}){min})")
            }
        });
        t
    }

    /// Defines a function of `a`, `b` and `c`. The body is an expression unless it has a `return`.
    pub fn function(
        &mut self,
        function: String,
        operands: &[Kind],
        result: Kind,
        body: impl FnOnce(&mut Self) -> String,
    ) -> String {
        self.once(&function, |source| {
            let typed = operands
                .iter()
                .zip(["a", "b", "c"])
                .map(|(&kind, arg)| format!("{} {arg}", source.element(kind)));
            let (parameters, result) =
                (typed.collect::<Vec<_>>().join(", "), source.element(result));
            match body(source) {
                body if body.contains("return") => {
                    format!("FN {result} {function}({parameters}) {{{body}\n}}")
                }
                body => format!("FN {result} {function}({parameters}) {{ return {body}; }}"),
            }
        });
        function
    }

    /// Defines an operation on one type, and returns the function's name.
    pub fn operation(&mut self, spec: &Spec, kind: Kind, result: Kind) -> String {
        let arity = spec.arity;
        self.function(
            format!("{}_{}", unique_name(spec), name(kind)),
            &[kind; 3][..arity],
            result,
            |source| {
                let t = name(kind);
                if kind.is_half() {
                    let wide = source.operation(
                        spec,
                        Kind::F32,
                        if result == kind { Kind::F32 } else { result },
                    );
                    let widened: Vec<_> = ["a", "b", "c"][..arity]
                        .iter()
                        .map(|arg| format!("widen_{t}({arg})"))
                        .collect();
                    let call = format!("{wide}({})", widened.join(", "));
                    return if result == kind { format!("narrow_{t}({call})") } else { call };
                }
                for used in spec.uses.iter().filter(|used| used.spelling(kind.class()).is_some()) {
                    source.operation(used, kind, kind);
                }
                let spelling = spec
                    .spelling(kind.class())
                    .expect("the public bounds admit only classes with a spelling");
                if spelling == Spec::STEPS {
                    return steps::body(spec, kind, 1);
                }
                spelled(spelling, t, kind)
            },
        )
    }

    /// Defines `ELEMENT`, the type `WIDE` that it is computed in, and the arithmetic of that.
    pub fn arithmetic(&mut self, kind: Kind) {
        let wide = kind.wide();
        let macros = [
            ("ELEMENT", self.element(kind).into()),
            ("WIDE", self.element(wide).into()),
            ("WIDEN", self.cast(kind, wide)),
            ("NARROW", self.cast(wide, kind)),
            ("FROM_F32", self.cast(Kind::F32, wide)),
            ("ADD", self.operation(ops::Add::SPEC, wide, wide)),
            ("MUL", self.operation(ops::Mul::SPEC, wide, wide)),
        ];
        macros.iter().for_each(|(name, value)| self.define(name, value));
        self.flag("IS_FLOAT", wide.class() == Class::Float);
        if wide.class() == Class::Float {
            let (float, shift) = (name(wide), SHIFT[usize::from(wide == Kind::F64)]);
            self.define("WIDE_INFINITY", format_args!("INF_{float}"));
            self.define("SHRINK", format_args!("two_to_{float}(-{shift})"));
            self.define("GROW", format_args!("two_to_{float}({shift})"));
        }
    }

    /// Defines what decodes a quantised kind: `kernels/quantized.c`. It needs the type `idx`.
    pub fn decoder(&mut self, kind: Kind, in_registers: bool) {
        let quantization = Quantization::of(kind);
        let (words, halves) = quantized::words_and_halves(quantization);
        self.element(Kind::F16);
        self.enumerate(&["Q8_0", "Q4_0", "Q5_0", "Q4_K", "Q6_K"]);
        self.define("FORMAT", quantization);
        self.define("BLOCK_LEN", quantization.block_len());
        self.define("WORDS", words);
        self.define("HALVES", halves);
        self.flag("IN_REGISTERS", in_registers);
        self.include(include_str!("../kernels/quantized.c"));
    }

    pub fn select(&mut self, kind: Kind) -> String {
        self.function(format!("select_{}", name(kind)), &[Kind::Bool, kind, kind], kind, |_| {
            "a ? b : c".into()
        })
    }
}

fn float_constants(t: &str, word: &str, bias: u32, fraction_bits: u32) -> String {
    format!(
        "#define BIAS_{t} {bias}\n#define FRACTION_BITS_{t} {fraction_bits}\n#define INF_{t} two_to_{t}(BIAS_{t} + 1)\n\
         FN {t} two_to_{t}(i32 n) {{ return from_bits_{t}(({word})(n + BIAS_{t}) << FRACTION_BITS_{t}); }}"
    )
}

/// Users' operations share one name, so their bodies tell them apart.
fn unique_name(spec: &Spec) -> String {
    if spec.name != Spec::CUSTOM {
        return spec.name.into();
    }
    let mut hasher = DefaultHasher::new();
    (spec.arity, spec.spellings[0].1).hash(&mut hasher);
    format!("{}_{:x}", spec.name, hasher.finish())
}

/// An operation's spelling for a type of that name, whose elements are of that kind.
pub(super) fn spelled(spelling: &str, type_name: &str, kind: Kind) -> String {
    let part = kind.part();
    let (wrapping, suffix) =
        (if part.size() == 8 { "u64" } else { "u32" }, if part == Kind::F32 { "f" } else { "" });
    spelling
        .replace("$T", type_name)
        .replace("$R", name(part))
        .replace("$U", wrapping)
        .replace("$f", suffix)
}
