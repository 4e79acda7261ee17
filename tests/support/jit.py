"""Small modules for the JIT's tests."""

import llforge as ll


def returning(name, value):
    """Return a module whose one function returns an i32."""
    return ll.parse(f"define i32 @{name}() {{ ret i32 {value} }}")


def calling(name, callee):
    """Return a module whose one function returns the i32 that `callee` does."""
    return ll.parse(f"""
        declare i32 @{callee}()
        define i32 @{name}() {{
          %result = call i32 @{callee}()
          ret i32 %result
        }}""")
