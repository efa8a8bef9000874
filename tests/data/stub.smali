# The source of stub.dex: smali assemble stub.smali -o stub.dex
.class public abstract Ldemo/IWork$Stub;
.super Ljava/lang/Object;

.field static final DESCRIPTOR:Ljava/lang/String; = "demo.IWork"
.field static final IS_TRACED:Z = true
.field static final TRANSACTION_burn:I = 0x12c
.field static final TRANSACTION_cheap:I = 0x1
.field static final VERSION:I = 0x2
