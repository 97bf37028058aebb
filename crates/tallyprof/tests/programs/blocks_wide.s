# AVX-512: operands relative to rip, masks, and flags that a mask sets.
        .include "annotated.s"

function main
        vpxord zmm16, zmm16, zmm16      # 1
        mov eax, 0x00ff                 # 1
        kmovw k1, eax                   # 1
1:      vpaddd zmm16{k1}, zmm16, dword ptr [rip + one]{1to16} # 100
        vpcmpd k2, zmm16, dword ptr [rip + hundred]{1to16}, 0 # 100
        kortestw k2, k2                 # 100
        jmp 2f                          # 100
2:      jz 1b                           # 100
        kmovw eax, k2                   # 1
        sub eax, 0x00ff                 # 1
        ret                             # 1
end main
        .section .rodata
one:    .long 1
hundred:
        .long 100
