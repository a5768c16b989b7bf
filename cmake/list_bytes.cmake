# A script for stoker_embed_target(): writes the bytes of INPUT to OUTPUT as "0x7f,0x45,".
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE ${OUTPUT} "${bytes}\n")
