//! ART runs one Java method in up to three forms, each in a file of its own. They are shown as one.

use itertools::Itertools;

use dp_profile::{FunctionId, Profile, Tier, method_name};

/// The form that stands for the others: the one in the bytecode's file, else the compiled file's.
/// `None` where several files hold a method of this name, as with a library that two apps bundle.
fn home_of(profile: &Profile, forms: &[FunctionId]) -> Option<FunctionId> {
    let mut home = None;
    for tier in [Tier::Jit, Tier::AheadOfTime, Tier::Interpreted] {
        let mut of_tier = forms.iter().copied().filter(|&id| profile.function(id).tier == Some(tier));
        let Some(first) = of_tier.next() else { continue };
        if tier != Tier::Jit && of_tier.any(|other| profile.function(other).dso != profile.function(first).dso) {
            return None;
        }
        home = Some(first);
    }
    home
}

/// By function: the one that it is shown as.
pub(super) fn merged_methods(profile: &Profile) -> Vec<FunctionId> {
    let mut shown_as = unmerged_methods(profile);
    let methods = shown_as.iter().copied().filter(|&id| profile.function(id).tier.is_some());
    let mut forms_by_name = methods.into_group_map_by(|&id| method_name(&profile.function(id).raw_name));
    for forms in forms_by_name.values_mut() {
        // Overloads stay apart where their signatures are known, and then a form without one could be of either.
        let name = |id: &FunctionId| &profile.function(*id).raw_name;
        forms.sort_by_key(name);
        let namesakes: Vec<_> = forms.chunk_by(|a, b| name(a) == name(b)).collect();
        let has_overloads = namesakes.iter().filter(|forms| name(&forms[0]).contains('(')).count() > 1;
        for forms in if has_overloads { namesakes } else { vec![&forms[..]] } {
            if let Some(home) = home_of(profile, forms) {
                forms.iter().for_each(|form| shown_as[form.0 as usize] = home);
            }
        }
    }
    shown_as
}

/// By function: itself.
pub(super) fn unmerged_methods(profile: &Profile) -> Vec<FunctionId> {
    (0..profile.functions().len() as u32).map(FunctionId).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_is_known_without_its_signature() {
        assert_eq!(method_name("void android.os.Looper.loop(int, long)"), "android.os.Looper.loop");
        assert_eq!(method_name("Cart.read | write"), "Cart.read | write");
    }
}
