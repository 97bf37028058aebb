//! Random runs, and what their figures must be, worked out without the model.

#![allow(dead_code, reason = "each test file uses a part")]

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use tallyprof_profile::metrics::{CALLS, CPU, THREAD_WALL, USER, WAIT, WALL};
use tallyprof_profile::{
    ContendedLine, Contention, Definition, Direction, Fact, Frame, Life, ObjectKind, ObjectName, ObjectUse,
    Origin, Part, PartUse, Profile, Region, RegionHeat, RunBuilder, Sharing, Site, Statistic, ThreadCosts,
};

/// Even ones are in the program, odd ones in a library.
pub const FUNCTIONS: usize = 6;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn name(function: usize) -> String {
    format!("f{function}")
}

pub fn merged<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> Profile {
    let mut all = Profile::default();
    profiles.into_iter().for_each(|profile| all.merge(profile).unwrap());
    all
}

#[derive(Clone, Debug)]
pub struct Plan {
    has_library: bool,
    modules_counted: [bool; 2],
    exceptions: [Option<bool>; FUNCTIONS],
    timed: bool,
    /// Thread, caller, callee, calls.
    calls: Vec<(usize, usize, usize, u64)>,
    /// Thread, stack, time.
    samples: Vec<(usize, Vec<usize>, u64)>,
    variety: u64,
}

pub fn plans() -> impl Strategy<Value = Plan> {
    let amount = || prop_oneof![1..4u64, 1..1u64 << 56];
    let calls = prop::collection::vec((0..2usize, 0..FUNCTIONS, 0..FUNCTIONS, amount()), 0..8);
    let samples =
        prop::collection::vec((0..2usize, prop::collection::vec(0..FUNCTIONS, 1..6), amount()), 0..6);
    let exceptions = prop::array::uniform(prop::option::weighted(0.2, any::<bool>()));
    (any::<(bool, [bool; 2], bool)>(), exceptions, calls, samples, 0..6u64).prop_map(
        |((has_library, modules_counted, timed), exceptions, mut calls, mut samples, variety)| {
            let loads = |function: &usize| has_library || function.is_multiple_of(2);
            calls.retain(|(_, caller, callee, _)| loads(caller) && loads(callee));
            samples.retain(|(_, stack, _)| timed && stack.iter().all(loads));
            Plan { has_library, modules_counted, exceptions, timed, calls, samples, variety }
        },
    )
}

pub fn some_plans(count: usize) -> Vec<Plan> {
    let mut runner = TestRunner::new(seeded(1));
    (0..count).map(|_| plans().new_tree(&mut runner).unwrap().current()).collect()
}

fn wait(run: &mut RunBuilder, (thread, track): (&mut ThreadCosts, u64), frames: &[Frame], ns: u64) {
    let Frame { function, file, line, .. } = frames[0];
    let site = Site { function, file, line, reason: "lock".into(), object: String::new(), is_idle: ns > 2 };
    run.sample(thread, &WAIT, frames, ns);
    run.put_down_to(thread, (&WAIT, None), &site, ns);
    run.count_by_size(thread, &WAIT, &site, ((ns % 3) as u8, ns));
    run.heap_size(1 << (24 + ns % 12), ns);
    run.place_in_time(track, &WAIT, frames, ns..2 * ns, ns);
}

impl Plan {
    pub fn loads(&self, function: usize) -> bool {
        self.has_library || function.is_multiple_of(2)
    }

    pub fn calls_of(&self, function: usize) -> Option<u64> {
        let counted =
            self.loads(function) && self.exceptions[function].unwrap_or(self.modules_counted[function % 2]);
        counted.then(|| self.calls.iter().filter(|call| call.2 == function).map(|call| call.3).sum())
    }

    pub fn total_ns_of(&self, function: usize) -> Option<u64> {
        self.timed.then(|| self.samples.iter().filter(|it| it.1.contains(&function)).map(|it| it.2).sum())
    }

    /// Names things in the order in which it meets them, so that no two profiles agree on their IDs.
    pub fn build(&self, origin: Origin) -> Profile {
        let mut run = RunBuilder::default();
        if self.variety >= 3 {
            run.add_up(&THREAD_WALL, &[&CPU, &WAIT]);
            (self.variety == 4).then(|| run.keep_timeline(0));
        }
        let path = format!("/checkout{}/code.c", self.variety % 2);
        let module =
            |run: &mut RunBuilder, function: usize| run.module(["prog", "lib.so"][function % 2], &path);
        let define = |run: &mut RunBuilder, function: usize| {
            let module = module(run, function);
            run.function(&Definition::physical(module, &name(function)).in_file(&path, "code.c"))
        };
        let mut threads = [ThreadCosts::default(), ThreadCosts::default()];
        for &(thread, caller, callee, calls) in &self.calls {
            let (caller, callee) = (define(&mut run, caller), define(&mut run, callee));
            run.count_pair(&mut threads[thread], &CALLS, (caller, callee), calls);
        }
        for (thread, stack, ns) in &self.samples {
            let file = Some(run.file(&path));
            let frame = |&function| Frame {
                address: 0,
                function: define(&mut run, function),
                file,
                line: *ns as u32 % 3,
            };
            let mut frames: Vec<_> = stack.iter().map(frame).collect();
            let host = module(&mut run, stack[stack.len() - 1]);
            frames.extend(
                (ns % 2 == 0).then(|| Frame::from(run.function(&Definition::inlined(host, "small")))),
            );
            run.sample(&mut threads[*thread], &CPU, &frames, *ns);
            if self.variety >= 3 {
                wait(&mut run, (&mut threads[*thread], *thread as u64), &frames, *ns);
            }
        }
        for function in (0..FUNCTIONS).filter(|&function| self.loads(function)) {
            let module = module(&mut run, function);
            run.measured_in(&CALLS, module, self.modules_counted[function % 2]);
            if let Some(counted) = self.exceptions[function] {
                let function = define(&mut run, function);
                run.measured_for(&CALLS, function, counted);
            }
        }
        threads
            .into_iter()
            .zip(1..)
            .for_each(|(thread, number)| run.end_thread(thread, "prog", "worker", number));
        (0..2).for_each(|track| run.end_track(track, Life { end_ns: 9, ..Life::default() }));
        self.describe(&mut run);
        self.touch_memory(&mut run);
        run.finish(origin)
    }

    /// The calls serve as accesses too.
    fn touch_memory(&self, run: &mut RunBuilder) {
        for &(thread, place, object, count) in self.calls.iter().filter(|_| self.variety > 0) {
            let (offset, direction) = (count << place, [Direction::Read, Direction::Write][thread]);
            let (mut heat, mut used) = (RegionHeat::default(), ObjectUse::default());
            heat.at(offset).add(direction, place as u64, count);
            used.heat.at(offset).add(direction, place as u64, count);
            heat.at(offset).add_unseen(direction, place as u64 % 2);
            used.lacks_writes = object == 1 && thread == 0;
            used.fields.insert(offset, name(self.variety as usize));
            used.bytes.record(count);
            (used.allocations, used.lacks_reads) = (place as u64, object == 0 && thread == 0);
            let object = ObjectName::new(ObjectKind::ALL[object % 4], name(object));
            let mut contention = Contention::default();
            contention.transfers.add(count);
            let part =
                Part { line_offset: 8, bytes: 4, object: object.clone(), offset, field: String::new() };
            contention.parts.insert(part, PartUse::default());
            run.region(Region::named(name(thread)), &heat);
            run.object(object.clone(), &used);
            run.contention(
                ContendedLine { object, offset: place as u64, sharing: Sharing::False },
                &contention,
            );
        }
    }

    fn describe(&self, run: &mut RunBuilder) {
        if self.timed {
            run.measured(&CPU);
            run.run_metric(&USER, self.variety);
        }
        run.started(self.variety / 2);
        run.run_metric(&WALL, self.variety * 1000);
        run.fact(Fact::Host, &format!("node{}", self.variety % 3));
        for statistic in [Statistic::Threads, Statistic::Arcs, Statistic::LowestAddress] {
            run.account(statistic, self.variety);
        }
    }
}
