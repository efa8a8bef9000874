//! The abbreviations of the Itanium C++ ABI.

/// (code, name, the number of expressions that follow it)
#[rustfmt::skip]
pub(super) const OPERATORS: [(&str, &str, usize); 48] = [
    ("nw", " new", 0), ("na", " new[]", 0), ("dl", " delete", 1), ("da", " delete[]", 1), ("aw", " co_await", 1),
    ("ps", "+", 1), ("ng", "-", 1), ("ad", "&", 1), ("de", "*", 1), ("co", "~", 1), ("nt", "!", 1),
    ("pp", "++", 1), ("mm", "--", 1), ("pl", "+", 2), ("mi", "-", 2), ("ml", "*", 2), ("dv", "/", 2),
    ("rm", "%", 2), ("an", "&", 2), ("or", "|", 2), ("eo", "^", 2), ("aS", "=", 2), ("pL", "+=", 2),
    ("mI", "-=", 2), ("mL", "*=", 2), ("dV", "/=", 2), ("rM", "%=", 2), ("aN", "&=", 2), ("oR", "|=", 2),
    ("eO", "^=", 2), ("ls", "<<", 2), ("rs", ">>", 2), ("lS", "<<=", 2), ("rS", ">>=", 2), ("eq", "==", 2),
    ("ne", "!=", 2), ("lt", "<", 2), ("gt", ">", 2), ("le", "<=", 2), ("ge", ">=", 2), ("ss", "<=>", 2),
    ("aa", "&&", 2), ("oo", "||", 2), ("cm", ",", 2), ("pm", "->*", 2), ("pt", "->", 2), ("ix", "[]", 2),
    ("cl", "()", 0),
];

/// The other expressions of a fixed form: (code, the number of types that follow it, then of expressions).
#[rustfmt::skip]
pub(super) const EXPRESSIONS: [(&str, usize, usize); 22] = [
    ("pp_", 0, 1), ("mm_", 0, 1), ("qu", 0, 3), ("dt", 0, 2), ("ds", 0, 2), ("gs", 0, 1), ("sp", 0, 1),
    ("sz", 0, 1), ("az", 0, 1), ("te", 0, 1), ("nx", 0, 1), ("sZ", 0, 1), ("tw", 0, 1), ("tr", 0, 0),
    ("st", 1, 0), ("at", 1, 0), ("ti", 1, 0), ("dc", 1, 1), ("sc", 1, 1), ("cc", 1, 1), ("rc", 1, 1), ("fpT", 0, 0),
];

#[rustfmt::skip]
pub(super) const BUILT_IN_TYPES: [(&str, &str); 30] = [
    ("v", "void"), ("w", "wchar_t"), ("b", "bool"), ("c", "char"), ("a", "signed char"), ("h", "unsigned char"),
    ("s", "short"), ("t", "unsigned short"), ("i", "int"), ("j", "unsigned int"), ("l", "long"),
    ("m", "unsigned long"), ("x", "long long"), ("y", "unsigned long long"), ("n", "__int128"),
    ("o", "unsigned __int128"), ("f", "float"), ("d", "double"), ("e", "long double"), ("g", "__float128"),
    ("z", "..."), ("Dh", "half"), ("Di", "char32_t"), ("Ds", "char16_t"), ("Du", "char8_t"), ("Da", "auto"),
    ("Dc", "decltype(auto)"), ("Dn", "std::nullptr_t"), ("DF16_", "_Float16"), ("DF16b", "std::bfloat16_t"),
];

/// What follows a number of each of these types in source.
#[rustfmt::skip]
pub(super) const NUMBER_SUFFIXES: [(&str, &str); 6] =
    [("i", ""), ("j", "u"), ("l", "l"), ("m", "ul"), ("x", "ll"), ("y", "ull")];

#[rustfmt::skip]
pub(super) const MODIFIERS: [(&str, &str); 4] = [("P", "*"), ("R", "&"), ("O", "&&"), ("C", " _Complex")];

/// In the order in which they are mangled.
#[rustfmt::skip]
pub(super) const QUALIFIERS: [(&str, &str); 3] = [("r", " restrict"), ("V", " volatile"), ("K", " const")];

#[rustfmt::skip]
pub(super) const NAMES_IN_STD: [(&str, &str); 6] = [
    ("Sa", "allocator"), ("Sb", "basic_string"), ("Ss", "string"), ("Si", "istream"), ("So", "ostream"),
    ("Sd", "iostream"),
];
