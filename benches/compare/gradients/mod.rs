//! Forward and backward passes together.

mod by_hand;
mod candle_transformer;
#[expect(dead_code, reason = "the program uses the rest")]
#[path = "../../../examples/classifier/network.rs"]
mod network;
mod resnet;
mod transformer;

use std::rc::Rc;

use fusemat::nn::{AdamW, AdamWConfig, Parameters, Sgd, SgdConfig};
use fusemat::prelude::*;

use crate::foreign::Foreign;
use crate::measure::{OURS, Table, contender};
use crate::row::{CANDLE, JAX, Probed, Row, TORCH, matrix, operands, tensor};

const BY_HAND: &str = "ours by hand";

/// The gradient by the first of some matrices, which stays on the tape until it is probed.
#[derive(Clone)]
struct First(Option<(Rc<Gradients<Cpu>>, Watched)>);

type Flat = Matrix<f32, Tape<Cpu>>;
type Watched = Rc<[Flat]>;

impl Probed for First {
    fn probes(&self) -> Vec<f64> {
        let (gradients, weights) = self.0.as_ref().unwrap();
        gradients.of(&weights[0]).unwrap().to_device(&Cpu::new()).unwrap().probes()
    }
}

/// Watches copies of the weights, and gives the work of one step.
fn taped<L: Fn(&[Flat]) -> fusemat::Result<Flat>>(
    weights: &[Matrix<f32>],
    loss: L,
) -> impl Fn(&mut First) + use<L> {
    let tape = Tape::new(&Cpu::new());
    let weights: Watched = weights.iter().map(|part| part.to_device(&tape).unwrap()).collect();
    weights.iter().for_each(|part| tape.watch(part).unwrap());
    move |first| {
        first.0 = None;
        first.0 = Some((tape.backward(&loss(&weights).unwrap()).unwrap().into(), weights.clone()));
    }
}

fn formula(table: &mut Table, foreign: &Foreign) {
    let (label, dims) =
        ("the sum of `tanh(a*b + c)*(a - b)/(c*c + 1) + exp(a)` 1024²", (1024, 1024));
    if !table.wants(label) {
        return;
    }
    let mut row = Row::within(1e-4);
    let ours = taped(&operands(matrix, dims), |all| {
        let [a, b, c] = all else { unreachable!() };
        ((a * b + c).tanh() * (a - b) / (c * c + 1.0) + a.exp()).along([0, 1]).sum()
    });
    row.add(OURS, &First(None), ours);
    let [a, b, c] = operands(tensor::<f32>, dims)
        .map(|x| candle_core::Var::from_tensor(&x).unwrap().into_inner());
    row.candle(&a.clone(), move |_| {
        let terms = ((((&a * &b)? + &c)?.tanh()? * (&a - &b)?)? / (c.sqr()? + 1.0)?)? + a.exp()?;
        Ok(terms?.sum_all()?.backward()?.remove(&a).unwrap())
    });
    row.finish::<f32>(table, label, foreign, "gradient-formula", dims);
}

fn classifier(table: &mut Table) {
    for (rows, sizes @ [features, hidden, classes]) in [(600, [2, 64, 3]), (1024, [784, 64, 10])] {
        let (cpu, tape) = (&Cpu::new(), &Tape::new(&Cpu::new()));
        let (inputs, labels) = (
            matrix::<f32>(0, (rows, features)),
            (row_index(cpu, (rows, 1)) % classes as u64).eval().unwrap(),
        );
        let on_tape = inputs.to_device(tape).unwrap();
        let indices = Indices::from_matrix(&labels.to_device(tape).unwrap(), classes).unwrap();
        let mut network = network::Network::new(Parameters::new(tape, 7), sizes).unwrap();
        let config = AdamWConfig { lr: 1e-7, weight_decay: 0.0, ..AdamWConfig::default() };
        let mut adam = AdamW::new(&mut network.params, config).unwrap();
        let ours = || {
            let loss = network.loss(&on_tape, &indices).unwrap();
            adam.backward_step(&mut network.params, &loss).unwrap()
        };
        let mut theirs = by_hand::Network::new(rows, sizes);
        // So small a rate keeps all values far from subnormal ones, however long it runs.
        table.row(
            &format!("a step of the classifier with Adam, {rows}×{features}×{hidden}×{classes}"),
            vec![
                contender(OURS, ours),
                contender(BY_HAND, || theirs.step(&inputs, &labels, 1e-7).unwrap()),
            ],
        );
    }
}

/// The result that is compared is the loss.
fn resnet(table: &mut Table, foreign: &Foreign) {
    let (label, dims @ (count, _)) = ("a step of ResNet-18 with SGD, 8 images", (8, 3 * 224 * 224));
    let Some(path) = std::env::var_os("FUSEMAT_RESNET").filter(|_| table.wants(label)) else {
        return;
    };
    let tape = &Tape::new(&Cpu::new());
    let mut model = resnet::ResNet::load(tape, path.as_ref()).unwrap();
    let config = SgdConfig { lr: 1e-7, momentum: 0.9, ..SgdConfig::default() };
    let mut sgd = Sgd::new(&mut model.params, config).unwrap();
    let images =
        matrix::<f32>(0, dims).reshape((count, 3, 224, 224)).unwrap().to_device(tape).unwrap();
    let labels = Indices::new(tape, count, &Vec::from_iter(0..count), 1000).unwrap();
    let mut row = Row::within(1e-2);
    row.add(OURS, &matrix::<f32>(0, (1, 1)), move |last| {
        let loss = model.loss(&images, &labels).unwrap();
        sgd.backward_step(&mut model.params, &loss).unwrap();
        *last = loss.to_device(&Cpu::new()).unwrap();
    });
    row.finish::<f32>(table, label, foreign, "gradient-resnet", dims);
}

/// How far `work` raises the resident memory of this process, at most, in bytes.
fn peak(work: impl FnOnce()) -> f64 {
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> i32;
    }
    let highest = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    malloc_trim(0);
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let before = highest();
    work();
    (highest() - before) * 1024.0
}

pub fn run(foreign: &Foreign) {
    let mut table = Table::new("Gradients", &[TORCH, JAX, CANDLE, BY_HAND]).patient(4);
    formula(&mut table, foreign);
    classifier(&mut table);
    let mut table = table.patient(4);
    resnet(&mut table, foreign);
    let (label, dims) = ("a step of a transformer", (transformer::TEXTS, transformer::LEN));
    if !table.wants(label) {
        return;
    }
    let (weights, mut row) = (transformer::weights(), Row::within(1e-5));
    let theirs = candle_transformer::Transformer::new(&weights).unwrap();
    row.add(OURS, &First(None), taped(&weights, transformer::loss));
    row.candle(&tensor::<f32>(0, (1, 1)), move |_| theirs.gradient());
    row.finish::<f32>(&mut table, label, foreign, "gradient-transformer", dims);
    drop(table);

    let step = taped(&weights, transformer::loss);
    let ours = peak(|| step(&mut First(None)));
    println!("\n### The peak memory of that step\n\n| {OURS} | {TORCH} |\n|--:|--:|");
    let theirs = foreign.prepare("gradient-memory f32 16 128");
    let ratio = theirs.first().map_or("–".into(), |(bytes, _)| format!("{:.2}", bytes[0] / ours));
    println!("| {:.0} MB | {ratio} |", ours / 1e6);
}
