# Joins page/page.html, STYLES, SCRIPTS, and the chart LIBRARY with its LICENCE into OUTPUT.

function(read_all result)
  set(all "")
  foreach(path IN LISTS ARGN)
    file(READ "${path}" text)
    string(APPEND all "\n${text}")
  endforeach()
  set(${result} "${all}" PARENT_SCOPE)
endfunction()

# The content security policy lets a script run only if it has this hash.
function(policy_hash result text)
  string(SHA256 hex "${text}")
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  set(base64 "")
  foreach(at RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${at} 3 twelve_bits)
    foreach(shift 6 0)
      math(EXPR index "(0x${twelve_bits} >> ${shift}) & 63")
      string(SUBSTRING ${digits} ${index} 1 digit)
      string(APPEND base64 ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${base64} 0 43 base64)
  set(${result} "'sha256-${base64}='" PARENT_SCOPE)
endfunction()

read_all(styles ${STYLES})

# The modules become one, so their imports and exports go.
read_all(script ${SCRIPTS})
string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")
string(REPLACE "\nexport " "\n" script "${script}")
policy_hash(script_hash "${script}")

read_all(library "${LIBRARY}")
string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" library "${library}")
policy_hash(library_hash "${library}")

read_all(licence "${LICENCE}")
string(REPLACE "&" "&amp;" licence "${licence}")
string(REPLACE "<" "&lt;" licence "${licence}")

file(READ "${CMAKE_CURRENT_LIST_DIR}/page/page.html" page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE "${OUTPUT}" "${page}")
