//! The shapes of struct that `#[derive(Merge)]` accepts.

use std::collections::BTreeMap;

use tallyprof_stats::{Counter, Floor, Merge, Peak};

use crate::generate::merged;

#[test]
fn each_field_of_a_tuple_struct_merges_in_its_own_way() {
    #[derive(Clone, Debug, PartialEq, Merge)]
    struct Nothing;

    #[derive(Clone, Debug, PartialEq, Merge)]
    struct Figures(Counter, Peak, Floor, Nothing);

    let figures =
        |total, peak, floor| Figures(Counter::new(total), Peak::new(peak), Floor::new(floor), Nothing);
    assert_eq!(merged(&figures(3, 3, 3), &figures(4, 4, 4)), figures(7, 4, 3));
}

#[test]
fn a_parameter_that_is_only_a_key_need_not_merge() {
    #[derive(Clone, Debug, PartialEq, Merge)]
    struct Table<'a, K, V, const N: usize>
    where
        K: Ord,
    {
        rows: BTreeMap<(&'a str, K), [V; N]>,
    }

    let table = |total| Table { rows: BTreeMap::from([(("disk", 0_u8), [Counter::new(total)])]) };
    assert_eq!(merged(&table(1), &table(2)), table(3));
}

#[test]
fn a_generic_struct_may_contain_itself() {
    #[derive(Clone, Debug, PartialEq, Merge)]
    struct Tree<T> {
        own: T,
        children: BTreeMap<char, Tree<T>>,
    }

    let leaf = |total| Tree { own: Counter::new(total), children: BTreeMap::new() };
    let tree = |root, child| Tree { children: BTreeMap::from([('a', leaf(child))]), ..leaf(root) };
    assert_eq!(merged(&tree(1, 10), &tree(2, 20)), tree(3, 30));
}

#[test]
fn a_struct_may_come_from_a_macro() {
    macro_rules! declare {
        ($field:ident: $kind:ty) => {
            #[derive(Clone, Merge)]
            struct Declared {
                $field: $kind,
            }
        };
    }
    declare!(calls: Counter);

    let once = Declared { calls: Counter::new(1) };
    assert_eq!(merged(&once, &once).calls.get(), 2);
}
