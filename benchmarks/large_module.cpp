// Instantiates the standard library's regex engine for two kinds of character.
#include <regex>
#include <string>

template <class Char> bool shrinks(const Char *pattern, const Char *text) {
  return std::regex_replace(text, std::basic_regex<Char>(pattern), pattern).size() <
         std::char_traits<Char>::length(text);
}

template bool shrinks<char>(const char *, const char *);
template bool shrinks<wchar_t>(const wchar_t *, const wchar_t *);
