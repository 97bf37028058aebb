//! The macro behind `#[derive(Merge)]`. Use it through `tallyprof-stats`, which re-exports it.

#![forbid(unsafe_code)]

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Generics, Ident, parse_macro_input, parse_quote};

/// Implements `Merge` for a struct by merging each field with its counterpart.
///
/// The struct may be generic, and its fields named or numbered. Enums and unions are refused.
#[proc_macro_derive(Merge)]
pub fn derive_merge(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let fields = struct_fields(input)?;
    let name = &input.ident;
    let generics = bounded_generics(input, fields);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let other = quote!(other);
    // The span makes a field that cannot merge the place of the error.
    let merges = fields.iter().zip(fields.members()).map(|(field, member)| {
        let arguments = quote!(&mut self.#member, &#other.#member);
        let field_type = &field.ty;
        quote_spanned!(field_type.span()=> <#field_type as ::tallyprof_stats::Merge>::merge(#arguments);)
    });
    Ok(quote! {
        #[automatically_derived]
        impl #impl_generics ::tallyprof_stats::Merge for #name #type_generics #where_clause {
            fn merge(&mut self, #other: &Self) {
                #(#merges)*
            }
        }
    })
}

fn struct_fields(input: &DeriveInput) -> syn::Result<&Fields> {
    let (keyword, obstacle) = match &input.data {
        Data::Struct(data) => return Ok(&data.fields),
        Data::Enum(data) => (data.enum_token.span, "two values of an enum may be different variants"),
        Data::Union(data) => (data.union_token.span, "a union does not say which field it holds"),
    };
    let message = format!("`Merge` can be derived only for structs: {obstacle}; implement it by hand");
    Err(Error::new(keyword, message))
}

/// Bounds the types of fields rather than the parameters, since the `K` of a `BTreeMap<K, V>` never merges.
fn bounded_generics(input: &DeriveInput, fields: &Fields) -> Generics {
    let types = input.generics.type_params().map(|parameter| &parameter.ident);
    let parameters: Vec<&Ident> = types.collect();
    let is_parameter = |word: &Ident| parameters.contains(&word);
    let is_this_struct = |word: &Ident| *word == input.ident || word == "Self";

    let mut generics = input.generics.clone();
    let bounds = &mut generics.make_where_clause().predicates;
    for field_type in fields.iter().map(|field| &field.ty) {
        if mentions(field_type.to_token_stream(), &is_this_struct) {
            // A `Merge` bound would be circular. All else that containers ask of their items is `Clone`.
            bounds.push(parse_quote!(Self: ::core::clone::Clone));
        } else if mentions(field_type.to_token_stream(), &is_parameter) {
            bounds.push(parse_quote!(#field_type: ::tallyprof_stats::Merge));
        }
    }
    generics
}

fn mentions(tokens: TokenStream, is_wanted: &impl Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => is_wanted(&word),
        TokenTree::Group(group) => mentions(group.stream(), is_wanted),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_enum_is_refused_with_the_reason() {
        let error = expand(&parse_quote! { enum Colour { Red, Green } }).unwrap_err().to_string();
        assert!(error.contains("only for structs: two values of an enum"), "{error}");
    }

    #[test]
    fn a_union_is_refused_with_the_reason() {
        let error = expand(&parse_quote! { union Bits { whole: u64, real: f64 } }).unwrap_err().to_string();
        assert!(error.contains("only for structs: a union"), "{error}");
    }
}
