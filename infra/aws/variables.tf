variable "name" {
  description = "The name of the cluster."
  type        = string
  default     = "hydrofleet"
}

variable "kubernetes_version" {
  description = "EKS upgrades a cluster by only one minor version at a time."
  type        = string
  default     = "1.36"
}

variable "region" {
  type = string
}

variable "bucket" {
  description = "The bucket for the store and the recordings. Its name must be unique across AWS."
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
  description = "The number of GPU nodes. Each is billed for as long as it is up."
  type        = number
  default     = 1
}
