abreast_layer(cost USES ir)
