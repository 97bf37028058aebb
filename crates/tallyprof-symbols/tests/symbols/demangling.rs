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

#[test]
fn members_of_classes_in_gccs_expressions_are_as_binutils_gives_them() {
    assert_eq!(
        demangle(
            "_ZSt14__relocate_a_1IiiENSt9enable_ifIXsrSt24__is_bitwise_relocatableIT_vE5valueEPS2_E4typeES4_S4_S4_RSaIT0_E"
        ),
        "std::enable_if<std::__is_bitwise_relocatable<int, void>::value, int*>::type std::__relocate_a_1<int, int>(int*, int*, int*, std::allocator<int>&)"
    );
    assert_eq!(
        demangle(
            "_ZSt4swapI1PENSt9enable_ifIXsrSt6__and_IJSt6__not_ISt15__is_tuple_likeIT_EESt21is_move_constructibleIS5_ESt18is_move_assignableIS5_EEE5valueEvE4typeERS5_SF_"
        ),
        "std::enable_if<std::__and_<std::__not_<std::__is_tuple_like<P> >, std::is_move_constructible<P>, std::is_move_assignable<P> >::value, void>::type std::swap<P>(P&, P&)"
    );
}

#[test]
#[ignore = "needs clang, g++ and c++filt"]
fn nearly_all_that_binutils_demangles_in_llvm_and_the_standard_library_is_demangled() {
    for library in
        ["$(ldd $(command -v clang) | awk '/libLLVM/ { print $3 }')", "$(g++ -print-file-name=libstdc++.so)"]
    {
        let script = format!(
            r#"nm -D {library} | awk '$NF ~ /^_Z/ {{ sub(/@.*/, "", $NF); print $NF; print $NF }}' | sed '1~2s/^/x/' | c++filt"#
        );
        let listed = String::from_utf8(
            std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout,
        )
        .unwrap();
        let lines: Vec<_> = listed.lines().collect();
        let symbols: Vec<_> =
            lines.chunks(2).filter(|pair| !pair[1].starts_with("_Z")).map(|pair| &pair[0][1..]).collect();
        let left: Vec<_> = symbols.iter().filter(|symbol| demangle(symbol).starts_with("_Z")).collect();
        assert!(
            symbols.len() > 5000 && 1000 * left.len() <= symbols.len(),
            "{} symbols in {library}: {left:?}",
            symbols.len()
        );
    }
}
