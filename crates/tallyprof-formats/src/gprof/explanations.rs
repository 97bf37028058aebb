//! The text after each listing, which `-b` leaves out.

/// Scripts find the end of the table by the ` %` that starts this.
pub(super) const FLAT: &str = "
 % time      The share of all samples that fell in the function's own code.
 cumulative  The self time of this row and of all rows above it.
 self        Time in the function's own code, without its callees. Rows go
             by this, then by calls, then by name.
 calls       Calls from other functions. Blank if none was counted.
 self/call   Self time for one call, on average.
 total/call  The same, with the time of its callees added.
";

pub(super) const GRAPH: &str = "
 Each entry is about the function on the line that starts with [n]. Its
 callers stand above that line, and its callees below. Entries go by self
 and children together, largest first.

 On the function's own line:
   % time    Self and children, as a share of all time.
   self      Time in its own code.
   children  Time in its callees, and in theirs.
   called    Calls from other functions, and after a + those from itself.

 On the line of a caller or a callee:
   self      The part of the callee's self time that these calls stand for.
   children  The same for the time in the callee's children.
   called    These calls, and after the / all calls of the callee.

 A gmon.out has no stacks, so its time is shared out by calls, as if all
 calls of a function cost the same. For a profile with stacks it is measured,
 and if a callee's own line has no calls, samples stand in for them.

 <spontaneous> means that no caller is known. A number in round brackets
 belongs to an entry that is not shown.

 Functions that call each other in a ring are a cycle. It has an entry of its
 own, which lists its members, and gives its calls from outside and, after
 the +, those between members. Time is passed to callers for the cycle as a
 whole, so the lines between members have only counts.
";
