//! Values inside a call that are in no matrix: a product, its factors, or the operand of a
//! softmax.
//!
//! Each gets a record and a gradient of its own. Its elements are computed again only if a VJP
//! reads them.

use std::boxed::Box;
use std::vec;
use std::vec::Vec;

use super::product::Factors;
use super::statement::{Forward, sources};
use super::{COLS, window};
use crate::device::call::Call;
use crate::element::Kind;
use crate::error::Result;
use crate::ir::{Form, Graph, Id, Operation};
use crate::layout::{Axes, Layout, Sliding};
use crate::shape::Sizes;
use crate::tape::backward::{Flow, Output, Rule};
use crate::tape::keeping::{Kept, deferred, read};
use crate::tape::memory::dense;
use crate::tape::recording::{Part, Session};

pub(super) struct Intermediates<'a> {
    pub graph: &'a Graph,
    /// Each value so far, with its flow if it is tracked.
    flows: Vec<(Id, Option<Flow>)>,
    /// Each factor that has been kept.
    factors: Vec<(Id, Kept)>,
    /// The records that go before the call's own record, in order.
    records: Vec<(Flow, Box<Rule>)>,
}

/// A dense layout of `sizes` as a matrix, with all axes but the last merged into its rows.
fn as_matrix(kind: Kind, sizes: Sizes) -> Layout {
    dense(kind, [1, 1, 1, 1, Axes::LEADING.count(sizes), sizes[COLS]])
}

impl<'a> Intermediates<'a> {
    /// # Safety
    /// The graph belongs to a valid call on a tape, and its matrices outlive the result.
    pub unsafe fn of(graph: &'a Graph) -> Self {
        Self { graph, flows: Vec::new(), factors: Vec::new(), records: Vec::new() }
    }

    fn operand(&self, number: usize) -> Part<'a> {
        // SAFETY: the graph belongs to a valid call on a tape, so each operand is in a live matrix
        // there.
        unsafe { Part::of(&self.graph.layouts[number]) }
    }

    /// The matrix that a value is loaded from.
    fn loaded(&self, id: Id) -> Option<Part<'a>> {
        let Operation::Load(operand) = self.graph[id].operation else { return None };
        (self.graph.structure.operands[operand] != Kind::Position).then(|| self.operand(operand))
    }

    /// [`Self::loaded`] as a 2-D layout, if the leading axes can be merged into one stride. The
    /// value is not empty.
    fn loaded_rows(&self, id: Id) -> Option<Part<'a>> {
        let part = self.loaded(id)?;
        Some(Part { layout: Layout::flat(part.layout.as_rows()?), ..part })
    }

    /// Where the gradient of a value goes, if the value is tracked. None of its `sizes` is 0.
    pub fn flow(
        &mut self,
        session: &mut Session<'_>,
        id: Id,
        sizes: Sizes,
    ) -> Result<Option<Flow>> {
        match self.loaded(id) {
            Some(part) => session.flow(&part),
            None => self.own_flow(session, id, sizes),
        }
    }

    /// [`Self::flow`], but always to a dense gradient that belongs to this value alone.
    fn own_flow(
        &mut self,
        session: &mut Session<'_>,
        id: Id,
        sizes: Sizes,
    ) -> Result<Option<Flow>> {
        if let Some(known) = self.flows.iter().find(|known| known.0 == id) {
            return Ok(known.1);
        }
        let kind = self.graph[id].kind;
        let (rule, written) = if let Some((factors, how)) = self.graph.as_product(id) {
            let factor_sizes = how.factor_sizes(sizes);
            (
                self.product_rule(session, factors, factor_sizes, how.sliding)?,
                as_matrix(kind, sizes),
            )
        } else {
            let layout = dense(kind, sizes);
            let pending = Forward::of(session, self, &[id], sizes)?.differentiate(
                session,
                self,
                (&[layout], false),
            )?;
            (pending.map(|rule| rule.finish(session, &[])).transpose()?, layout)
        };
        let flow = rule.map(|rule| {
            let flow = Flow::new(session.new_value(), written.len(), written);
            self.records.push((flow, rule));
            flow.with(dense(kind, sizes))
        });
        self.flows.push((id, flow));
        Ok(flow)
    }

    fn product_rule(
        &mut self,
        session: &mut Session<'_>,
        factors: [Id; 2],
        sizes: [Sizes; 2],
        sliding: Option<Sliding>,
    ) -> Result<Option<Box<Rule>>> {
        if sizes[0][COLS] == 0 {
            return Ok(None);
        }
        let mut through = |side: usize| -> Result<_> {
            let Some(flow) = self.factor_flow(session, factors[side], sizes[side])? else {
                return Ok(None);
            };
            Ok(Some((flow, self.keep_factor(session, factors[1 - side], sizes[1 - side])?)))
        };
        let (to_a, to_b) = (through(0)?, through(1)?);
        Ok((to_a.is_some() || to_b.is_some()).then(|| {
            let all = Factors { to_a, to_b, to_old: None, alpha: 1.0 };
            let rows = |side: usize| as_matrix(self.graph[factors[side]].kind, sizes[side]);
            match sliding {
                Some(sliding) => window::rule_of_product(sliding, [0, 1].map(rows), all),
                None => all.rule(),
            }
        }))
    }

    /// [`Self::flow`] of a factor, as a 2-D layout.
    fn factor_flow(
        &mut self,
        session: &mut Session<'_>,
        id: Id,
        sizes: Sizes,
    ) -> Result<Option<Flow>> {
        // A cast between a half float and `f32` passes its gradient on unchanged, so weights that
        // are cast on the way need no second gradient.
        let source = match self.graph[id].operation {
            Operation::Apply(function, [operand, ..])
                if matches!(function.form.0, Form::Cast)
                    && self.graph[operand].kind.wide() == self.graph[id].kind.wide() =>
            {
                operand
            }
            _ => id,
        };
        match self.loaded_rows(source) {
            Some(rows) => session.flow(&rows),
            None => Ok(self
                .own_flow(session, id, sizes)?
                .map(|flow| flow.with(as_matrix(self.graph[id].kind, sizes)))),
        }
    }

    /// Keeps the present elements of a value, whose sizes are `sizes`.
    pub fn keep(&mut self, session: &mut Session<'_>, id: Id, sizes: Sizes) -> Result<Kept> {
        let kind = self.graph[id].kind;
        let Some(([left, right], how)) = self.graph.as_product(id) else {
            return match self.loaded(id) {
                Some(part) => session.keep(&part),
                None => self.defer(session, id, sizes, dense(kind, sizes)),
            };
        };
        if how.inner == 0 {
            return Ok(deferred(move |engine| engine.full(kind, sizes, Default::default())));
        }
        let [left_sizes, right_sizes] = how.factor_sizes(sizes);
        let left = self.keep_factor(session, left, left_sizes)?;
        let right = self.keep_factor(session, right, right_sizes)?;
        Ok(deferred(move |engine| {
            let (a, b, c) =
                (read(&left, engine)?, read(&right, engine)?, engine.array(kind, sizes)?);
            let target = Layout::contiguous(c.layout.slice, as_matrix(kind, sizes).sizes());
            Graph::with(target.sizes(), &[target], |graph| {
                let factors = [graph.load(&a.layout), graph.load(&b.layout)];
                let product = graph.product(factors, how, kind);
                graph.structure.outputs.push(product);
                // SAFETY: these are the factors that the statement had, and the product's memory is
                // new.
                unsafe { engine.run_call(Call::Statement(graph)) }
            })?;
            Ok(c)
        }))
    }

    /// Keeps a factor as a 2-D layout. The VJP and the recomputed product share it.
    fn keep_factor(&mut self, session: &mut Session<'_>, id: Id, sizes: Sizes) -> Result<Kept> {
        if let Some(known) = self.factors.iter().find(|known| known.0 == id) {
            return Ok(known.1.clone());
        }
        let kept = match self.loaded_rows(id) {
            Some(rows) => session.keep(&rows)?,
            None => self.defer(session, id, sizes, as_matrix(self.graph[id].kind, sizes))?,
        };
        self.factors.push((id, kept.clone()));
        Ok(kept)
    }

    /// Keeps everything that a value is computed from. When the value is first read, it is stored
    /// densely and returned with the layout `layout`.
    fn defer(
        &self,
        session: &mut Session<'_>,
        id: Id,
        sizes: Sizes,
        layout: Layout,
    ) -> Result<Kept> {
        let target = dense(layout.slice.kind, sizes);
        let statement = self.graph.extract(sizes, (&[id], &[target]), |part| part.clone());
        let keep = |operand: usize| {
            // SAFETY: each source of the statement is an operand of our graph, and so is live.
            Ok((operand, session.keep(&unsafe { Part::of(&statement.layouts[operand]) })?))
        };
        let kept: Vec<_> = sources(&statement).map(keep).collect::<Result<_>>()?;
        Ok(deferred(move |engine| {
            let (mut statement, memory) =
                (statement.clone(), engine.allocate(target.slice.kind, target.len())?);
            let arrays =
                kept.iter().map(|(_, kept)| read(kept, engine)).collect::<Result<Vec<_>>>()?;
            kept.iter()
                .zip(&arrays)
                .for_each(|((operand, _), array)| statement.layouts[*operand] = array.layout);
            statement.layouts[0] = memory.place(&target);
            // SAFETY: each source is now its kept array, which `arrays` holds alive, and the target
            // is new.
            unsafe { engine.run_call(Call::Statement(&mut statement))? };
            Ok(memory.array(&layout))
        }))
    }

    /// Pushes the intermediates' records, once the call has run.
    pub fn push_records(self, session: &mut Session<'_>) {
        for (flow, rule) in self.records {
            session.push(vec![Some(Output { flow, is_first: true })], Some(rule));
        }
    }
}
