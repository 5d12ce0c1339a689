variable "name" {
  description = "Of the cluster."
  type        = string
  default     = "hydrofleet"
}

variable "region" {
  type = string
}

variable "bucket" {
  description = "For the store and the recordings. Bucket names are global."
  type        = string
}

variable "operator_cidrs" {
  description = "The networks that may reach the cluster's API."
  type        = list(string)
}

variable "gpu_instance" {
  type    = string
  default = "g6.2xlarge"
}

variable "gpu_nodes" {
  description = "Each is billed for as long as it is up."
  type        = number
  default     = 1
}
