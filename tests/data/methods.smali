# The source of methods.dex: smali assemble methods.smali -o methods.dex
.class public abstract Lcom/example/Main;
.super Ljava/lang/Object;

.field static counter:I
.field name:Ljava/lang/String;

.method public constructor <init>()V
    .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

.method static native work()V
.end method

.method static interpreted0()V
    .registers 0
    invoke-static {}, Lcom/example/Main;->work()V
    return-void
.end method

.method public abstract idle()V
.end method

.method public interpreted1()V
    .registers 2
    invoke-static {}, Lcom/example/Main;->work()V
    const/4 v0, 1
    return-void
.end method

.method public interpreted2(I)I
    .registers 2
    invoke-static {}, Lcom/example/Main;->work()V
    return p1
.end method
