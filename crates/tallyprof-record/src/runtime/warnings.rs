//! What to tell the user when the runtime could not do all its work.

use crate::{layout, mark_layout};

/// These spoil all later periods too.
pub const LASTING: &[(u64, &str)] = &[
    (
        layout::WARNING_OTHERS_NOT_PAUSED,
        "a pause or a reset came while another instrumented process was running, whose accesses to memory it does \
         not reach; call it before starting other processes",
    ),
    (
        layout::WARNING_NEWER_HOOKS,
        "a module was instrumented by a later tallyprof, so its accesses are not counted; record with that one",
    ),
    (
        layout::WARNING_PATCHES_UNDONE,
        "the program discarded pages of its code, and the patches with them, so its counts are left out as incomplete; \
         build it with -pg, or use --emulate",
    ),
    (
        layout::WARNING_BARE_THREAD,
        "a thread was made with clone, and has no table of its own to count in, so counts are left out as \
         incomplete; use pthread_create",
    ),
    (
        layout::WARNING_GS_TAKEN,
        "the program uses the gs segment, so from then on the instructions of all its threads were counted as its \
         first thread's, in no phase, and more slowly; each function's count is still exact",
    ),
    (
        layout::WARNING_GS_TAKEN_WITHIN,
        "the program uses the gs segment, which --within needs, so its counts are left out; record without --within",
    ),
    (
        layout::WARNING_FS_TAKEN,
        "the program moves its thread pointer, by which calls are counted, so calls are left out as incomplete; \
         instructions are not affected",
    ),
    (
        layout::WARNING_MANY_PHASES,
        "a thread was in over 256 different sets of phases, and the instructions in the later ones belong to no \
         phase; use fewer names",
    ),
    (
        layout::WARNING_STACK_SWITCHED,
        "a function of --within left its stack, as a coroutine does that yields, and was not followed after that; \
         name the function that resumes it",
    ),
    (
        layout::WARNING_OTHER_NAMESPACE,
        "libraries were loaded into a namespace of their own (dlmopen or LD_AUDIT), where their calls are not \
         counted and the timer cannot name them; load them with dlopen",
    ),
    (
        layout::WARNING_NO_TIMER,
        "some threads could not start a timer, so part of their time may be [unsampled]; raise ulimit -i and ulimit -v",
    ),
    (
        layout::WARNING_NO_LOADER_HOOK,
        "the dynamic loader could not be watched, so code in libraries loaded with dlopen may be missed or \
         misnamed; link them into the program, or start it directly and where it may change its own code",
    ),
    (
        layout::WARNING_UNANSWERED,
        "the recorder stalled while the program waited for it, so a library's calls may be missing or misnamed, \
         or an allocation's site unknown; record again on a less busy machine",
    ),
    (
        layout::WARNING_HEAP_LOST,
        "the heap is left out as incomplete: the runtime ran out of memory, or a thread was held up for seconds in the \
         middle of an allocation; raise ulimit -v and ulimit -f, or record again",
    ),
    (
        layout::WARNING_NO_MEMORY,
        "the runtime ran out of memory, so part of the run is missing; raise ulimit -v, ulimit -f and vm.max_map_count",
    ),
];
pub const OF_MARKERS: &[(u64, &str)] = &[
    (
        mark_layout::WARNING_TEXT_CUT,
        "a marker's name or text is longer than 1000 bytes, and was cut; shorten it",
    ),
    (
        mark_layout::WARNING_MARK_INTERRUPTED,
        "a signal handler interrupted a marker and never returned to it, or made a megabyte of marks, so later \
         marks of that thread are left out; block the signal around markers",
    ),
    (
        mark_layout::WARNING_MARKS_WAITED,
        "marks came faster than the recorder could read them, so the program had to wait, which lengthened \
         phases; mark larger pieces of work, or leave the recorder a core",
    ),
    (
        mark_layout::WARNING_CONTROL_LATE,
        "the recorder stalled at a pause, resume or reset, so counts may lie on the wrong side of it; \
         record again on a less busy machine",
    ),
];
pub const PROGRAM_MISSED: &str = "a program was started as another user, with 32 bits, in a sandbox that the \
                                  runtime cannot enter, or statically linked where it could not be traced, so all \
                                  counts are only the part of the other processes; run tallyprof there instead";
pub const STILL_RUNNING: &str = "some of the command's children were still running when it ended, and are recorded \
                             only up to then; make it wait for them";
pub const DAMAGED: &str = "the program wrote over the profiler's memory, so any figure may be wrong; \
                       look for a stray pointer in it";
