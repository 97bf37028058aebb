//! Symbols and the names that they stand for.

use tallyprof_symbols::demangle;

#[test]
fn symbols_become_names() {
    let cases = [
        ("by_field.isra.0", "by_field.isra.0"),
        ("f.lto_priv.3.isra.0", "f.isra.0"),
        ("f.__uniq.1234.llvm.99", "f"),
        ("f.llvm.x", "f.llvm.x"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("__GI__IO_un_link.part.0", "_IO_un_link.part.0"),
        ("_ZNE", "_ZNE"),
        ("i", "i"),
        ("_Z1fi@plt", "f(int)@plt"),
        ("_Z1fi.isra.0.cold", "f(int) [clone .isra.0] [clone .cold]"),
        ("_Z1fi._omp_fn.1", "f(int) [clone ._omp_fn.1]"),
        ("_ZL1fi.llvm.12", "f(int)"),
        ("_ZN2ns1fEv", "ns::f()"),
        (
            "_Z7numbersPZ7numberslE17_Z7numbersl.Frame.actor",
            "numbers(numbers(long)::_Z7numbersl.Frame*) [clone .actor]",
        ),
        ("_ZN6几何7größeEi.cold", "几何::größe(int) [clone .cold]"),
        ("_Znonsense", "_Znonsense"),
        ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.77", "core::fmt::write"),
        ("_ZN4core3fmt5write17h0123456789abcdefE.41", "core::fmt::write"),
        ("_RNvNtCs1234_5names6engine3run", "names::engine::run"),
        ("__grid_MOD_refine._omp_fn.0", "grid::refine._omp_fn.0"),
        ("_QMgridPrefine", "grid::refine"),
        ("grid_mp_refine_", "grid::refine"),
        ("s_mp_add", "s_mp_add"),
        ("solve_", "solve_"),
        ("MAIN__", "MAIN__"),
    ];
    for (symbol, name) in cases {
        assert_eq!(demangle(symbol), name);
    }
}

#[test]
fn a_name_of_exponential_length_stays_mangled() {
    // Each parameter is a pair of the one before.
    let pairs: String =
        "0123456789ABCDEFGHIJKLMNOPQRSTUV".chars().map(|n| format!("S_IS{n}_S{n}_E")).collect();
    assert_eq!(demangle("_Z1f1pIiiES_IS0_S0_E"), "f(p<int, int>, p<p<int, int>, p<int, int> >)");
    let symbol = format!("_Z1f1pIiiE{pairs}");
    assert_eq!(demangle(&symbol), symbol);
}
