# Takes any argument of Lightning's Trainer, such as trainer.precision=bf16-mixed.
{}
