//! Prints instructions as C, on single elements or on vectors of neighbouring ones.
//!
//! A vector is one of OpenCL's where there is one, and else a struct that moves in one wide access.

use std::format;
use std::string::String;
use std::vec::Vec;

use super::source::{Source, put};
use super::steps;
use crate::element::op::{OnVectors, Spec};
use crate::element::{Class, Kind};
use crate::ir::{Form, Id, Operation, Structure, Value};

/// A C expression with no side effects.
#[derive(Clone)]
pub(super) struct Variable {
    pub name: String,
    pub kind: Kind,
    /// How many lanes it has. With one, it stands for all lanes of a vector.
    pub lanes: usize,
}

impl Variable {
    pub fn single(name: String, kind: Kind) -> Self {
        Self { name, kind, lanes: 1 }
    }

    pub fn lane(&self, lane: usize) -> String {
        if self.lanes == 1 { self.name.clone() } else { format!("{}.s{lane:x}", self.name) }
    }
}

fn each_lane(lanes: usize, lane: impl Fn(usize) -> String) -> String {
    (0..lanes).map(lane).collect::<Vec<_>>().join(", ")
}

impl Source<'_> {
    /// OpenCL's name for the element, if a vector of it is built in.
    fn native(&self, kind: Kind, lanes: usize) -> Option<&'static str> {
        let element = match kind {
            Kind::I8 => "char",
            Kind::Bool | Kind::U8 => "uchar",
            Kind::I16 => "short",
            Kind::U16 | Kind::F16 | Kind::Bf16 => "ushort",
            Kind::I32 => "int",
            Kind::U32 => "uint",
            Kind::I64 => "long",
            Kind::U64 | Kind::Position => "ulong",
            Kind::F32 => "float",
            Kind::F64 => "double",
            _ => return None,
        };
        (self.facts().dialect.native_vectors && lanes > 1).then_some(element)
    }

    /// Defines the type of a vector, and returns its name. A vector of one lane is the element itself.
    pub fn vector(&mut self, kind: Kind, lanes: usize) -> String {
        let element = self.element(kind);
        if lanes == 1 {
            return element.into();
        }
        let (name, fields) =
            (format!("{element}x{lanes}"), each_lane(lanes, |lane| format!("s{lane:x}")));
        self.once(&name, |source| match source.native(kind, lanes) {
            Some(native) => format!("typedef {native}{lanes} {name};"),
            None if source.facts().dialect.native_vectors => {
                format!("typedef struct {{ {element} {fields}; }} {name};")
            }
            None => format!(
                "struct __align__({}) {name} {{ {element} {fields}; }};",
                (lanes * kind.size()).min(16)
            ),
        });
        name
    }

    /// The expression of a vector with these lanes.
    pub(super) fn build(
        &mut self,
        kind: Kind,
        lanes: usize,
        lane: impl Fn(usize) -> String,
    ) -> String {
        let (vector, each) = (self.vector(kind, lanes), each_lane(lanes, lane));
        match self.native(kind, lanes) {
            _ if lanes == 1 => each,
            Some(_) => format!("({vector})({each})"),
            None if self.facts().dialect.native_vectors => format!("({vector}){{{each}}}"),
            None => format!("{vector}{{{each}}}"),
        }
    }

    /// The variable as a vector of that many lanes, even if it has one.
    pub(super) fn spread(&mut self, variable: &Variable, lanes: usize) -> String {
        if variable.lanes == lanes {
            variable.name.clone()
        } else {
            self.build(variable.kind, lanes, |_| variable.name.clone())
        }
    }

    /// The expression of the vector at an address, which is aligned if the dialect needs that.
    pub fn load_vector(&mut self, kind: Kind, lanes: usize, address: &str) -> String {
        let vector = self.vector(kind, lanes);
        match self.native(kind, lanes) {
            // PoCL 3.1 makes `vload` of pairs, and then computes in pairs too.
            Some(_) if self.facts().info.is_cpu => {
                let typedef = format!(
                    "typedef {vector} __attribute__((aligned({}))) any_{vector};",
                    kind.size()
                );
                self.once(&format!("any_{vector}"), |_| typedef);
                format!("*(const GLOBAL any_{vector}*)({address})")
            }
            Some(_) => format!("vload{lanes}(0, {address})"),
            None => format!("*(const GLOBAL {vector}*)({address})"),
        }
    }

    pub(super) fn store_vector(
        &mut self,
        Variable { name, kind, lanes }: &Variable,
        address: &str,
    ) -> String {
        match self.native(*kind, *lanes) {
            Some(_) => format!("vstore{lanes}({name}, 0, {address});"),
            None => format!("*(GLOBAL {}*)({address}) = {name};", self.vector(*kind, *lanes)),
        }
    }

    /// Prints a new variable into `text`.
    pub(super) fn declare(
        &mut self,
        text: &mut String,
        variable: Variable,
        value: &str,
    ) -> Variable {
        put!(
            text,
            "    {} {} = {value};",
            self.vector(variable.kind, variable.lanes),
            variable.name
        );
        variable
    }

    /// Prints the instructions that some roots need into `text`, and returns the roots' variables. `input` gives
    /// those that are neither functions nor constants.
    pub(super) fn compute(
        &mut self,
        (structure, roots): (&Structure, &[Id]),
        text: &mut String,
        mut input: impl FnMut(&mut Self, Id, &mut String) -> Variable,
    ) -> Vec<Variable> {
        let is_function =
            |id: Id| matches!(structure.instructions[id].operation, Operation::Apply(..));
        let needed = structure.needed(roots.iter().copied(), is_function);
        let mut variables: Vec<Option<Variable>> = Vec::new();
        let known =
            |variables: &[Option<Variable>], id: Id| variables[id].clone().expect("it is needed");
        for (id, instruction) in structure.instructions.iter().enumerate() {
            let kind = instruction.kind;
            let variable = needed[id].then(|| match instruction.operation {
                Operation::Constant(value) => Variable::single(self.literal(kind, value), kind),
                Operation::Apply(function, _) => {
                    let operands = Vec::from_iter(
                        instruction.operation.operands().iter().map(|&id| known(&variables, id)),
                    );
                    let lanes = operands.iter().map(|operand| operand.lanes).max().unwrap_or(1);
                    let value = self.call(function.form.0, &operands, kind, lanes);
                    self.declare(text, Variable { name: format!("v{id}"), kind, lanes }, &value)
                }
                _ => input(self, id, text),
            });
            variables.push(variable);
        }
        roots.iter().map(|&root| known(&variables, root)).collect()
    }

    fn literal(&mut self, kind: Kind, Value(bytes): Value) -> String {
        let (name, size) = (self.element(kind), kind.part().size());
        let part = |index: usize| {
            let mut word = [0; 8];
            word[..size].copy_from_slice(&bytes[index * size..][..size]);
            u64::from_le_bytes(word)
        };
        let real = self.element(kind.part());
        let float = |index| format!("from_bits_{real}((u{}){:#x}u)", 8 * size, part(index));
        match kind.class() {
            Class::Complex => format!("make_{name}({}, {})", float(0), float(1)),
            Class::Float if !kind.is_half() => float(0),
            _ => format!("({name}){:#x}u", part(0)),
        }
    }

    /// The expression of a function of some operands, with that many lanes.
    pub(super) fn call(
        &mut self,
        form: Form,
        operands: &[Variable],
        result: Kind,
        lanes: usize,
    ) -> String {
        let (kind, mut all) = (operands[operands.len() - 1].kind, Vec::new());
        let function = match form {
            Form::Described(spec) if self.has_vector_form(spec, kind, lanes) => {
                operands.iter().for_each(|operand| all.push(self.spread(operand, lanes)));
                return format!("{}({})", self.vector_operation(spec, kind, lanes), all.join(", "));
            }
            Form::Select if operands[0].lanes == 1 && self.native(kind, lanes).is_some() => {
                let [then, otherwise] = [1, 2].map(|side| self.spread(&operands[side], lanes));
                return format!("{} ? {then} : {otherwise}", operands[0].name);
            }
            Form::Described(spec) => self.operation(spec, kind, result),
            Form::Cast => self.cast(kind, result),
            Form::Select => self.select(kind),
        };
        self.build(result, lanes, |lane| {
            format!(
                "{function}({})",
                Vec::from_iter(operands.iter().map(|operand| operand.lane(lane))).join(", ")
            )
        })
    }

    /// Only a processor gains by a function's vector form.
    fn has_vector_form(&self, spec: &Spec, kind: Kind, lanes: usize) -> bool {
        self.native(kind, lanes).is_some()
            && match on_vectors(spec, kind) {
                OnVectors::LaneByLane => false,
                OnVectors::Operators => true,
                OnVectors::Function => self.facts().info.is_cpu,
            }
    }

    /// Defines an operation on OpenCL's vectors of a float, and returns the function's name.
    fn vector_operation(&mut self, spec: &Spec, kind: Kind, lanes: usize) -> String {
        let vector = self.vector(kind, lanes);
        let [bits, float] = if kind == Kind::F32 { ["uint", "float"] } else { ["ulong", "double"] };
        self.once(&format!("bits_{vector}"), |_| {
            format!("#define bits_{vector} as_{bits}{lanes}\n#define from_bits_{vector} as_{float}{lanes}")
        });
        let function = format!("{}_{vector}", spec.name);
        self.once(&function, |source| {
            spec.uses.iter().for_each(|used| drop(source.vector_operation(used, kind, lanes)));
            let parameters = ["a", "b", "c"].map(|operand| format!("{vector} {operand}"));
            let body = match spec.spelling(Class::Float).expect("it has a vector form") {
                Spec::STEPS => steps::body(spec, kind, lanes),
                spelling => {
                    format!("\n    return {};", super::library::spelled(spelling, &vector, kind))
                }
            };
            format!("FN {vector} {function}({}) {{{body}\n}}", parameters[..spec.arity].join(", "))
        });
        function
    }
}

fn on_vectors(spec: &Spec, kind: Kind) -> OnVectors {
    match spec.spelling(Class::Float) {
        _ if !matches!(kind, Kind::F32 | Kind::F64) || spec.name == Spec::CUSTOM => {
            OnVectors::LaneByLane
        }
        Some(Spec::STEPS) => OnVectors::Function,
        _ => spec.on_vectors,
    }
}

/// Whether a graph calls a function whose vector form a compiler does not find by itself.
pub fn calls_vector_functions(structure: &Structure) -> bool {
    structure.instructions.iter().any(|instruction| match instruction.operation {
        Operation::Apply(function, _) => {
            matches!(function.form.0, Form::Described(spec) if on_vectors(spec, instruction.kind) == OnVectors::Function)
        }
        _ => false,
    })
}
