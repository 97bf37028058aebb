# Each function touches its own global through a pointer, and returns 0 if its registers and flags have survived.
# A comment names a global, and what one call does to it: reads, writes, bytes read and bytes written.
        .include "annotated.s"

        .globl widths, addressing, atomics, live_flags, full_red_zone, strings, odd_widths, masked_bytes, thread_local
        .globl through_pointers, avx2_vectors, avx512_vectors

        .macro data name, bytes
        .pushsection .bss
        .balign 64
        .type \name, @object; .size \name, \bytes
\name:  .zero \bytes
        .popsection
        lea rdi, [rip + \name]
        .endm

function widths
        data of_widths, 64              # of_widths 5 5 31 31
        mov al, [rdi]; mov [rdi + 1], al
        mov ax, [rdi + 3]; mov [rdi + 6], ax
        mov eax, [rdi + 9]; mov [rdi + 12], eax
        mov rax, [rdi + 15]; mov [rdi + 24], rax
        movups xmm0, [rdi + 33]; movaps [rdi + 48], xmm0
        lea rax, [rdi + 8]; prefetcht0 [rdi]; nop dword ptr [rdi]
        xor eax, eax
        ret
end widths

function addressing
        data addressed, 256             # addressed 7 1 26 4
        mov ecx, 3
        mov eax, [rdi + 8 * rcx + 4]
        add eax, [rip + addressed + 128]
        lea rdx, [rdi - 0x7ffffff0]
        add eax, [rdx + 0x7ffffff0]
        shr rdi, 3
        add eax, [8 * rdi + 16]
        mov [rip + addressed + 200], eax
        push rbx; lea rbx, [rip + addressed]; mov al, 9; xlatb; pop rbx
        shl rdi, 3; movzx ecx, byte ptr [rdi + 255]; or al, cl
        movzx eax, al
        push qword ptr [rdi + 32]; pop rcx
        ret
end addressing

function atomics
        data atomic, 32                 # atomic 5 5 44 44
        lock inc qword ptr [rdi]
        xor ecx, ecx; xchg [rdi + 8], ecx
        mov eax, 7; lock cmpxchg [rdi + 8], rcx
        push rbx; xor ebx, ebx; xor edx, edx; lock cmpxchg16b [rdi + 16]; pop rbx
        cmp rdi, 0
        je 1f
        .byte 0xf0
1:      add qword ptr [rdi], 1
        xor eax, eax
        ret
end atomics

function live_flags
        data under_flags, 32            # under_flags 3 3 24 17
        mov rax, rdi; mov ecx, 0x7fffffff; xor edx, edx
        add ecx, 1; stc
        lea rax, [rax + 8]
        mov rsi, [rax]
        adc qword ptr [rax + 8], 0
        mov ecx, 0x7fffffff; add ecx, 1
        lea rax, [rax + 8]
        mov [rax + 8], rsi
        seto byte ptr [rax - 16]
        cmovno rdx, rax
        cmovns rdx, [rax]
        mov eax, edx
        ret
end live_flags

function full_red_zone
        data beside_red_zone, 8         # beside_red_zone 2 1 16 8
        .irp slot, 8, 96, 104, 112, 120, 128; mov qword ptr [rsp - \slot], \slot; .endr
        .irp register, rax, rcx, rdx, rsi, r8, r9, r10, r11; mov \register, 1; .endr
        stc
        adc [rdi], rax
        cmp rax, [rdi]
        .irp register, rcx, rdx, rsi, r8, r9, r10, r11; add rax, \register; .endr
        .irp slot, 8, 96, 104, 112, 120, 128; add rax, [rsp - \slot]; .endr
        sub eax, 8 + 568
        ret
end full_red_zone

function strings
        data string, 8192               # string 7 4 5125 6045
        mov rdx, rdi
        mov ecx, 1000; xor eax, eax; rep stosb
        mov rsi, rdx; lea rdi, [rdx + 2048]; mov ecx, 625; rep movsq
        xor ecx, ecx; rep movsb
        std; lea rsi, [rdx + 40]; lea rdi, [rdx + 136]; mov ecx, 11; rep movsd; cld
        mov byte ptr [rdx + 19], 1
        mov rsi, rdx; lea rdi, [rdx + 500]; mov ecx, 100; repe cmpsb
        mov rdi, rdx; mov al, 1; mov rcx, -1; repne scasb
        mov rdi, rdx; xor eax, eax; mov ecx, 5; repe scasd
        lodsb
        sub rdi, rdx; lea eax, [rdi - 20]
        ret
end strings

function odd_widths
        data oddly_wide, 1024           # oddly_wide 2 2 522 522
        fld tbyte ptr [rdi + 512]; fstp tbyte ptr [rdi + 528]
        fxsave64 [rdi]; fxrstor64 [rdi]
        xor eax, eax
        ret
end odd_widths

function masked_bytes
        data byte_masked, 16            # byte_masked 0 2 0 5
        mov rax, 0x8080008080800000; movq xmm1, rax
        maskmovdqu xmm0, xmm1
        xor eax, eax
        ret
end masked_bytes

function thread_local
        data from_thread_pointer, 8     # from_thread_pointer 2 1 16 8
        sub rdi, fs:0
        mov rax, fs:[rdi]
        inc qword ptr fs:[rdi]
        xor eax, eax
        ret
end thread_local

function through_pointers
        data targets, 16                # targets 2 2 16 16
        lea rax, [rip + nothing]; mov [rdi], rax; mov [rdi + 8], rax
        push rdi; call [rdi]; pop rdi
        jmp [rdi + 8]
end through_pointers

function nothing
        xor eax, eax
        nop dword ptr [rax]
        ret
end nothing

function avx2_vectors
        data of_avx2, 512               # of_avx2 13 2 104 44
        vmovdqu ymm0, [rdi + 1]; vmovdqu [rdi + 64], ymm0
        mov rax, 0xff00ff0000ffffff; vmovq xmm9, rax; vpmovsxbd ymm9, xmm9
        vmaskmovps ymm0, ymm9, [rdi + 128]
        vpmaskmovd [rdi + 256], xmm9, xmm0
        mov rax, 0x070605fcfdfeff00; vmovq xmm10, rax; vpmovsxbd ymm10, xmm10
        lea r8, [rdi + 300]
        vpgatherdd ymm0, [r8 + 4 * ymm10], ymm9
        vpcmpeqd ymm1, ymm1, ymm1
        vgatherdpd ymm0, [rdi + 8 * xmm10 + 400], ymm1
        vpxor xmm2, xmm2, xmm2; vmaskmovpd [rdi], ymm2, ymm0
        vextracti128 xmm1, ymm10, 1; vpextrd eax, xmm1, 3; sub eax, 7
        vzeroupper
        ret
end avx2_vectors

function avx512_vectors
        data of_avx512, 1024            # of_avx512 9 6 164 91
        vmovdqu64 zmm16, [rdi + 3]; vmovdqa64 [rdi + 128], zmm16
        mov rax, 0x8000000000000f07; kmovq k1, rax
        vmovdqu8 zmm17{k1}{z}, [rdi + 200]
        vmovdqu8 [rdi + 300]{k1}, xmm17
        mov eax, 0x8101; kmovw k2, eax
        vpcompressd [rdi + 400]{k2}, zmm17
        vpaddd zmm17{k2}, zmm17, dword bcst [rdi + 500]
        vpermd zmm17{k2}, zmm17, [rdi + 512]
        mov rax, 0x0706050403020100; vmovq xmm20, rax; vpmovzxbq zmm20, xmm20
        mov eax, 0x83; kmovw k3, eax
        vpgatherqq zmm18{k3}, [rdi + 8 * zmm20 + 600]
        mov eax, 0x06; kmovw k3, eax
        vpscatterqd [rdi + 4 * zmm20 + 700]{k3}, ymm18
        kmovq rax, k1; sub eax, 0xf07
        vzeroupper
        ret
end avx512_vectors
